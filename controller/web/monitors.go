package web

import (
	"cmp"
	"context"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor"
	"jobmon/internal/secret"
)

const monitorPath = "/monitors/{monitor}"

type jobQuery struct {
	Status     controller.Verdict `json:"status"`
	Host       string             `json:"host"`
	Active     bool               `json:"active" doc:"Only those still watched."`
	Ended      bool               `json:"ended" doc:"Only those no longer watched."`
	EndedSince time.Time          `json:"ended_since"`
	pageQuery
}

func (q jobQuery) filter() monitor.Filter {
	return monitor.Filter{
		Status: q.Status, Host: q.Host, Active: q.Active, Ended: q.Ended, EndedSince: q.EndedSince,
		Offset: int(q.Offset), Limit: int(cmp.Or(q.Limit, defaultPage)),
	}
}

type listQuery struct {
	jobQuery
	Stored bool `json:"stored" doc:"As their monitors last saw them, without asking any host."`
}

type monitorQuery struct {
	jobQuery
	Type      string        `json:"type"`
	State     monitor.State `json:"state"`
	Attention bool          `json:"attention" doc:"Only those that need attention."`
	Look      bool          `json:"look" doc:"As attention, without those that ask a question."`
	Added     bool          `json:"added" doc:"Without the monitors that launches and runs register."`
}

type addRequest struct {
	Spec string `json:"spec" doc:"The text of a spec file."`
	Dir  string `json:"dir" doc:"Where its relative paths start; the server's directory if left out."`
}

type showQuery struct {
	History bool `json:"history"`
}

func (a *API) monitorEndpoints() []endpoint {
	change := func(do func(context.Context, string, string) (monitor.Monitor, error)) func(call, nothing) (monitor.Monitor, error) {
		return func(c call, _ nothing) (monitor.Monitor, error) { return do(c, c.path("monitor"), a.User) }
	}
	answer := func(do func(context.Context, string, string, string) (monitor.Monitor, error)) func(call, nothing) (monitor.Monitor, error) {
		return func(c call, _ nothing) (monitor.Monitor, error) {
			return do(c, c.path("monitor"), c.path("request"), a.User)
		}
	}
	return []endpoint{
		paged("/jobs", "As jobmon list: this controller's jobs on all hosts", func(c call, in listQuery) (monitor.Page[monitor.Job], error) {
			return a.Monitors.Jobs(c, in.filter(), !in.Stored)
		}),
		paged("/monitors", "As jobmon monitor list", func(c call, in monitorQuery) (monitor.Page[monitor.Summary], error) {
			filter := in.filter()
			filter.Type, filter.State, filter.Attention, filter.Look, filter.Added = in.Type, in.State, in.Attention, in.Look, in.Added
			return a.Monitors.List(c, filter)
		}),
		post("/monitors", "As jobmon monitor add", func(c call, in addRequest) (monitor.Monitor, error) {
			return a.Monitors.Add(c, "spec", []byte(in.Spec), secret.AbsolutePath(a.Dir, cmp.Or(in.Dir, ".")))
		}),
		get(monitorPath, "As jobmon monitor show", func(c call, in showQuery) (monitor.Monitor, error) {
			return a.Monitors.Show(c, c.path("monitor"), in.History)
		}),
		post(monitorPath+"/cancel", "As jobmon monitor cancel", change(a.Monitors.Cancel)),
		post(monitorPath+"/retry", "As jobmon monitor retry", change(a.Monitors.Retry)),
		post(monitorPath+"/requests/{request}/approve", "As jobmon monitor approve", answer(a.Monitors.Approve)),
		post(monitorPath+"/requests/{request}/reject", "As jobmon monitor reject", answer(a.Monitors.Reject)),
	}
}
