package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gorilla/schema"

	"jobmon/controller/monitor"
)

const (
	apiRoot     = "/api"
	totalHeader = "X-Total-Count"
	maxBody     = 4 << 20
	// patience is how long a client may take over a request, or over one part of a reply.
	patience = 30 * time.Second
)

// An endpoint is one operation, with the types that describe it.
type endpoint struct {
	method, path, summary string
	// in is the body of a POST, and else the query.
	in reflect.Type
	// out is the reply. It is nil for a file and for a stream, which has events.
	out    reflect.Type
	events map[string]reflect.Type
	serve  http.HandlerFunc
}

// A call is a request, and the context that ends with it.
type call struct {
	context.Context
	request *http.Request
}

func (c call) path(name string) string { return c.request.PathValue(name) }

// nothing is the input of an operation that takes none.
type nothing struct{}

// raw is an operation that writes its own reply. It returns an error only if it has written nothing.
func raw[In any](method, path, summary string, do func(call, In, http.ResponseWriter) error) endpoint {
	return endpoint{method: method, path: path, summary: summary, in: reflect.TypeFor[In](), serve: func(w http.ResponseWriter, r *http.Request) {
		var in In
		err := decode(w, r, &in)
		if err == nil {
			err = do(call{r.Context(), r}, in, w)
		}
		if err != nil {
			fail(w, err)
		}
	}}
}

// verb is an operation that replies with JSON.
func verb[In, Out any](method, path, summary string, do func(call, In) (Out, error)) endpoint {
	e := raw(method, path, summary, func(c call, in In, w http.ResponseWriter) error {
		out, err := do(c, in)
		if err != nil {
			return err
		}
		return reply(w, http.StatusOK, out)
	})
	e.out = reflect.TypeFor[Out]()
	return e
}

func get[In, Out any](path, summary string, do func(call, In) (Out, error)) endpoint {
	return verb(http.MethodGet, path, summary, do)
}

// paged replies with the array that the command prints, and counts all pages in a header.
func paged[In, Item any](path, summary string, do func(call, In) (monitor.Page[Item], error)) endpoint {
	e := raw(http.MethodGet, path, summary+". "+totalHeader+" counts all pages", func(c call, in In, w http.ResponseWriter) error {
		page, err := do(c, in)
		if err != nil {
			return err
		}
		w.Header().Set(totalHeader, strconv.Itoa(page.Total))
		return reply(w, http.StatusOK, page.Items)
	})
	e.out = reflect.TypeFor[[]Item]()
	return e
}

func post[In, Out any](path, summary string, do func(call, In) (Out, error)) endpoint {
	return verb(http.MethodPost, path, summary, do)
}

var queries = sync.OnceValue(func() *schema.Decoder {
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
	if err := queries().Decode(fromQuery, query); err != nil {
		return fmt.Errorf("cannot read the query: %w", plainly(err))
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

// plainly names the first bad key of a query.
func plainly(err error) error {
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

// appendJSON appends a value on one line, as --json prints it.
func appendJSON(text []byte, value any) ([]byte, error) {
	buffer := bytes.NewBuffer(text)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return buffer.Bytes(), err
}

func reply(w http.ResponseWriter, status int, value any) error {
	body, err := appendJSON(nil, value)
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = deliver(w, body) // nobody is left to tell
	}
	return err
}

// deliver writes at once, and gives up on a reader that has stopped reading.
func deliver(w http.ResponseWriter, data []byte) error {
	const part = 64 << 10
	control := http.NewResponseController(w)
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	for {
		_ = control.SetWriteDeadline(time.Now().Add(patience))
		n, err := w.Write(data[:min(len(data), part)])
		if data = data[n:]; err != nil {
			return err
		} else if len(data) == 0 {
			return control.Flush()
		}
	}
}
