package web

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"jobmon/controller/run"
	"jobmon/controller/run/plan"
	"jobmon/internal/secret"
)

// maxPlanFiles bounds the files that are read to find the plans among them.
const maxPlanFiles = 200

type planFile struct {
	Path        string `json:"path"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

type planList struct {
	Dir   string     `json:"dir"`
	Plans []planFile `json:"plans"`
}

type planQuery struct {
	Plan string `json:"plan" doc:"The path of a plan file on the server's machine."`
}

func (a *API) planEndpoints() []endpoint {
	return []endpoint{
		get("/plans", "The plan files in and just below the server's directory", a.plans),
		get("/plans/form", "A plan's inputs and limits", a.form),
		get("/plans/schema", "As jobmon run schema", planSchema),
		post("/plans/dry-run", "As jobmon run start --dry-run", a.prepare),
	}
}

// plans only suggests. A file that is no valid plan says why when it is named.
func (a *API) plans(call, nothing) (planList, error) {
	list, dir := planList{Dir: a.Dir, Plans: []planFile{}}, os.DirFS(a.Dir)
	var paths []string
	for _, pattern := range []string{"*.yaml", "*.yml", "[^.]*/*.yaml", "[^.]*/*.yml"} {
		found, _ := fs.Glob(dir, pattern) // the patterns are well formed
		paths = append(paths, found...)
	}
	for _, path := range paths[:min(len(paths), maxPlanFiles)] {
		if info, err := fs.Stat(dir, path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if p, err := plan.Read(filepath.Join(a.Dir, path)); err == nil {
			list.Plans = append(list.Plans, planFile{path, p.Name, p.Description})
		}
	}
	return list, nil
}

func planSchema(call, nothing) (json.RawMessage, error) { return plan.Schema(), nil }

func (a *API) readPlan(path string) (*plan.Plan, error) {
	if path == "" {
		return nil, errors.New("plan: it is missing")
	}
	return plan.Read(secret.AbsolutePath(a.Dir, path))
}

func (a *API) form(_ call, in planQuery) (run.Form, error) {
	p, err := a.readPlan(in.Plan)
	if err != nil {
		return run.Form{}, err
	}
	return run.Describe(p), nil
}

func (a *API) prepare(c call, in run.Request) (*run.Prepared, error) {
	p, err := a.readPlan(in.Plan)
	if err != nil {
		return nil, err
	}
	in.Dir, in.Origin = a.Dir, originOf(c)
	return run.PreparePlan(a.Controller, p, in)
}
