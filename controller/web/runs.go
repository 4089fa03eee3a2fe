package web

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"jobmon/controller/monitor"
	"jobmon/controller/run"
	"jobmon/controller/store"
)

const runPath = "/runs/{run}"

func (q pageQuery) page() run.Page { return run.Page{Offset: int(q.Offset), Limit: int(q.Limit)} }

type runQuery struct {
	Status []run.Condition `json:"status"`
	Plan   string          `json:"plan"`
	Host   string          `json:"host"`
	Origin string          `json:"origin"`
	Since  time.Time       `json:"since" doc:"Only those that are live, or ended since."`
	pageQuery
}

type nodeQuery struct {
	Step       string      `json:"step"`
	State      []run.State `json:"state"`
	Generation int         `json:"generation"`
	pageQuery
}

type historyQuery struct {
	After int64  `json:"after"`
	Limit uint16 `json:"limit" doc:"All if left out."`
}

type diffQuery struct {
	A string `json:"a" doc:"RUN or RUN@GENERATION."`
	B string `json:"b" doc:"RUN or RUN@GENERATION."`
}

type planText struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

type removedRun struct {
	ID string `json:"id"`
}

func (a *API) runEndpoints() []endpoint {
	endpoints := []endpoint{
		post("/runs", "As jobmon run start --detach", func(c call, in run.Request) (*run.Status, error) {
			prepared, err := a.prepare(c, in)
			if err != nil {
				return nil, err
			}
			return a.Runs.Start(c, prepared)
		}),
		paged("/runs", "As jobmon run list", func(c call, in runQuery) (list monitor.Page[run.Summary], err error) {
			list.Items, list.Total, err = a.Runs.List(c, run.Filter{Status: in.Status, Plan: in.Plan, Host: in.Host, Origin: in.Origin, Since: in.Since, Page: in.page()})
			return list, err
		}),
		get("/nodes", "As jobmon run nodes: the waiting and quarantined steps of all runs", a.nodes),
		get("/diff", "As jobmon run diff", a.diff),
		get(runPath, "As jobmon run status", func(c call, _ nothing) (*run.Status, error) { return a.Runs.Status(c, c.path("run")) }),
		verb(http.MethodDelete, runPath, "As jobmon run rm", func(c call, _ nothing) (gone removedRun, err error) {
			gone.ID, err = a.Runs.Remove(c, c.path("run"))
			return gone, err
		}),
		get(runPath+"/nodes", "As jobmon run nodes RUN", a.nodes),
		get(runPath+"/plan", "As jobmon run plan", func(c call, _ nothing) (text planText, err error) {
			text.Path, text.Text, err = a.Runs.Source(c, c.path("run"))
			return text, err
		}),
		get(runPath+"/events", "As jobmon run events", func(c call, in historyQuery) ([]store.Event, error) {
			return a.Runs.Events(c, c.path("run"), in.After, int(in.Limit))
		}),
		streamed(runPath+"/follow", "As jobmon run events -f and run attach", eventData{"open": nothing{}, "message": store.Event{}, "end": run.Status{}}, a.followRun),
		post(runPath+"/answer", "As jobmon run approve, and every other answer to a question", func(c call, in run.Reply) (*run.Status, error) {
			in.By = cmp.Or(in.By, a.User)
			return a.Runs.Answer(c, c.path("run"), in)
		}),
		post(runPath+"/rerun/preview", "As jobmon run rerun --dry-run", func(c call, in run.Rerun) (*run.RerunPreview, error) {
			return a.Runs.PreviewRerun(c, c.path("run"), in)
		}),
		post(runPath+"/rerun", "As jobmon run rerun --detach", func(c call, in run.Rerun) (*run.Status, error) {
			return a.Runs.Rerun(c, c.path("run"), in)
		}),
		post(runPath+"/fork", "As jobmon run fork --detach", func(c call, in run.Fork) (*run.Status, error) {
			in.Dir, in.Origin = a.Dir, originOf(c)
			return a.Runs.Fork(c, c.path("run"), in)
		}),
	}
	for _, control := range []run.Verb{run.VerbPause, run.VerbResume, run.VerbCancel, run.VerbRequeue, run.VerbAmend} {
		endpoints = append(endpoints, post(runPath+"/"+string(control), "As jobmon run "+string(control), func(c call, in run.Control) (*run.Status, error) {
			in.By = a.User
			return a.Runs.Control(c, c.path("run"), control, in)
		}))
	}
	return endpoints
}

// originOf tells the page from other clients, for the record only.
func originOf(c call) string {
	if c.request.Header.Get("Sec-Fetch-Site") != "" {
		return "web"
	}
	return "api"
}

func (a *API) nodes(c call, in nodeQuery) (*run.Nodes, error) {
	return a.Runs.Nodes(c, run.NodeFilter{Run: c.path("run"), Step: in.Step, State: in.State, Generation: in.Generation, Page: in.page()})
}

func (a *API) diff(c call, in diffQuery) (*run.Diff, error) {
	first, firstErr := run.ParseRef(in.A)
	second, secondErr := run.ParseRef(in.B)
	if err := cmp.Or(firstErr, secondErr); err != nil {
		return nil, err
	} else if first.Run == "" || second.Run == "" {
		return nil, errors.New("a diff needs two runs, a and b")
	}
	return a.Runs.Diff(c, first, second)
}
