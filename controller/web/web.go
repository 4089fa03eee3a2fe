// Package web serves the HTTP API and the page. Both only call the Go API: they
// judge nothing, and give the JSON and the errors of the command line.
package web

import (
	"net/http"
	"slices"

	"jobmon/controller"
	"jobmon/controller/monitor"
	"jobmon/controller/run"
	"jobmon/controller/store"
)

// An API is what the server calls.
type API struct {
	Controller *controller.Controller
	Store      *store.Store
	Monitors   *monitor.Service
	Runs       *run.Service
	// Dir is where relative paths start.
	Dir string
	// User is recorded as the one who answers and steers.
	User string
}

// endpoints is the whole API. openapi.json and api.d.ts are made from it.
func (a *API) endpoints() []endpoint {
	return slices.Concat(a.overviewEndpoints(), a.hostEndpoints(), a.jobEndpoints(), a.logEndpoints(), a.monitorEndpoints(),
		a.planEndpoints(), a.runEndpoints())
}

func (a *API) handler() http.Handler {
	mux := http.NewServeMux()
	for _, e := range a.endpoints() {
		mux.HandleFunc(e.method+" "+apiRoot+e.path, e.serve)
	}
	mux.HandleFunc("GET "+apiRoot+"/openapi.json", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "openapi.json")
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fail(w, refusal{http.StatusNotFound, "the API has no " + r.Method + " " + r.URL.Path, "see " + apiRoot + "/openapi.json"})
	})
	return mux
}
