package web

import (
	"context"
	"errors"
	"net/http"

	"jobmon/controller"
	"jobmon/controller/monitor"
	"jobmon/controller/run"
	"jobmon/controller/store"
	"jobmon/marker"
)

// A refusal is an error of the server's own.
type refusal struct {
	status        int
	message, hint string
}

func (r refusal) Error() string { return r.message }
func (r refusal) Hint() string  { return r.hint }

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

// statusOf divides exit code 2 among the 4xx statuses. Exit code 5 is 502.
func statusOf(err error) int {
	if own, ok := errors.AsType[refusal](err); ok {
		return own.status
	}
	switch {
	case controller.CouldNotLook(err):
		return http.StatusBadGateway
	case is[*store.NotFoundError](err), marker.HasCode(err, marker.CodeNoSuchJob):
		return http.StatusNotFound
	case is[*store.ClosedError](err), is[*monitor.StateError](err), is[*run.RefusedError](err), is[*run.AnsweredError](err):
		return http.StatusConflict
	case is[*store.BusyError](err), is[*store.UnusableError](err), errors.Is(err, context.Canceled):
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

func fail(w http.ResponseWriter, err error) {
	_ = reply(w, statusOf(err), controller.ReportError(err)) // a report always encodes
}
