package web

import (
	"context"
	"net/http"
	"reflect"
	"strconv"

	"jobmon/controller/monitor"
)

const (
	apiRoot     = "/api"
	totalHeader = "X-Total-Count"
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

func post[In, Out any](path, summary string, do func(call, In) (Out, error)) endpoint {
	return verb(http.MethodPost, path, summary, do)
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

const defaultPage = 100

type pageQuery struct {
	Offset uint32 `json:"offset"`
	Limit  uint16 `json:"limit" doc:"100 if left out."`
}
