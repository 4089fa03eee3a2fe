package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/gorilla/schema"
)

const maxBody = 4 << 20

var queryDecoder = sync.OnceValue(func() *schema.Decoder {
	decoder := schema.NewDecoder()
	decoder.SetAliasTag("json")
	return decoder
})

// decode refuses a key that it does not know, so that a misspelt safeguard is not dropped.
func decode(w http.ResponseWriter, r *http.Request, in any) error {
	query := r.URL.Query()
	query.Del(tokenParameter)
	if r.PathValue("host") != "" {
		query.Del(monitorParameter)
		query.Del(runParameter)
	}
	fromQuery := in
	if r.Method == http.MethodPost {
		fromQuery = &nothing{}
	}
	if err := queryDecoder().Decode(fromQuery, query); err != nil {
		return fmt.Errorf("cannot read the query: %w", firstBadKey(err))
	} else if r.Method != http.MethodPost {
		return nil
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(patience))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if errors.As(err, new(*http.MaxBytesError)) {
		return refusal{status: http.StatusRequestEntityTooLarge, message: fmt.Sprintf("the body is larger than the limit of %d MiB", maxBody>>20)}
	} else if err != nil {
		return fmt.Errorf("cannot read the body: %w", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	if body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))); len(body) == 0 {
		return nil
	} else if !utf8.Valid(body) {
		// The decoder would replace those bytes, and so change a command.
		return errors.New("cannot read the body: it is not UTF-8 text")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(in); err != nil {
		return fmt.Errorf("cannot read the body: %w", err)
	} else if decoder.InputOffset() < int64(len(body)) {
		return errors.New("cannot read the body: more follows its JSON value")
	}
	return nil
}

// firstBadKey words the fault of a query for a person.
func firstBadKey(err error) error {
	faults, _ := errors.AsType[schema.MultiError](err)
	if len(faults) == 0 {
		return err
	}
	key := slices.Min(slices.Collect(maps.Keys(faults)))
	if bad, ok := errors.AsType[schema.ConversionError](faults[key]); ok {
		return fmt.Errorf("%s: %w", key, cmp.Or(bad.Err, errors.New("it must be a "+bad.Type.Kind().String())))
	}
	return fmt.Errorf("unknown key %.40q", key)
}
