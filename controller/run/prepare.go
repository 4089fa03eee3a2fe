package run

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"jobmon/controller"
	"jobmon/controller/config"
	"jobmon/controller/run/plan"
	"jobmon/internal/secret"
	"jobmon/readiness"
)

// A Request asks for a run.
type Request struct {
	// Plan is the path of the plan file.
	Plan string `json:"plan"`
	// Inputs and Limits hold values as they would be typed.
	Inputs map[string]string `json:"inputs,omitempty"`
	Limits map[string]string `json:"limits,omitempty"`
	// Dir is where a file input's relative path starts; "" is the working directory.
	Dir string `json:"-"`
	// Origin says which interface asked, such as cli or web.
	Origin string `json:"-"`
}

// A Form is what a person can choose for a run of a plan.
type Form struct {
	Plan        string       `json:"plan"`
	Path        string       `json:"path"`
	Description string       `json:"description,omitempty"`
	Inputs      []FormInput  `json:"inputs"`
	Limits      []plan.Limit `json:"limits"`
}

// A FormInput is an input with its name.
type FormInput struct {
	Name string `json:"name"`
	plan.Input
}

// Describe returns a plan's form.
func Describe(p *plan.Plan) Form {
	form := Form{Plan: p.Name, Path: p.Path, Description: p.Description, Inputs: []FormInput{}, Limits: p.DescribeLimits()}
	for _, name := range p.InputNames {
		form.Inputs = append(form.Inputs, FormInput{name, *p.Inputs[name]})
	}
	return form
}

// Prepared is a run that has passed every check and does not exist yet. In JSON
// it is the result of a dry run.
type Prepared struct {
	Plan   string         `json:"plan"`
	Path   string         `json:"path"`
	Inputs []plan.Setting `json:"inputs"`
	Limits []plan.Setting `json:"limits"`
	Steps  []PlannedStep  `json:"steps"`

	plan   *plan.Plan
	origin string
	hosts  *hostBook
	groups map[string][]string
}

// A PlannedStep is what a step would do. An expression that only a run can
// evaluate stays as written.
type PlannedStep struct {
	ID       string    `json:"id"`
	Kind     plan.Kind `json:"kind"`
	Needs    []string  `json:"needs,omitempty"`
	If       string    `json:"if,omitempty"`
	Skipped  bool      `json:"skipped,omitempty"`
	Strategy string    `json:"strategy,omitempty"`
	Window   int       `json:"window,omitempty"`
	Attempts int       `json:"attempts"`
	// Options are the launch options that are the same in every lane.
	Options []string `json:"options,omitempty"`
	// Each is set if only a run can know the lanes; one lane then stands for all.
	Each   string   `json:"each,omitempty"`
	Routes []string `json:"routes,omitempty"`
	// Problem is why the step would fail, if a run came to it.
	Problem string        `json:"problem,omitempty"`
	Lanes   []PlannedLane `json:"lanes"`
}

// A PlannedLane is what a lane would do.
type PlannedLane struct {
	Index int             `json:"lane"`
	Item  json.RawMessage `json:"item,omitempty"`
	*plan.Work
}

// PreparePlan checks a request, and works out what its run would do. It touches no
// host and no database. A bad input or limit gives a *plan.InputError, and a
// step that cannot be filled in a *yamlfile.Error.
func PreparePlan(api *controller.Controller, p *plan.Plan, request Request) (r *Prepared, err error) {
	r = &Prepared{plan: p, origin: cmp.Or(request.Origin, "api"), hosts: &hostBook{api, map[string]config.Host{}}, groups: map[string][]string{}}
	if r.Inputs, err = p.Bind(request.Inputs, plan.Place{Dir: request.Dir, Hosts: r.hosts.expand}); err != nil {
		return nil, err
	}
	if r.Limits, err = p.Override(nil, request.Limits); err != nil {
		return nil, err
	}
	return r, r.preview()
}

func (r *Prepared) preview() error {
	p, lanes := r.plan, 0
	r.Plan, r.Path = p.Name, p.Path
	inputs, limits := p.Values(r.Inputs), plan.LimitsOf(r.Limits)
	// A fault in a step that a run may never come to does not stop the run from starting.
	routed := map[string]bool{}
	for _, step := range p.Order {
		routed[step.ID] = len(step.Routes) > 0 || len(step.Needs) > 0 && !slices.ContainsFunc(step.Needs, func(id string) bool { return !routed[id] })
		planned := PlannedStep{ID: step.ID, Kind: step.Kind, Needs: step.Needs, Attempts: step.Attempts(), Lanes: []PlannedLane{}}
		for key, text := range step.FixedOptions {
			planned.Options = append(planned.Options, plan.OptionText(key, text))
		}
		if step.Each != nil {
			planned.Strategy, planned.Window = step.Strategy.String(), limits.WindowOf(step)
		}
		err := r.previewStep(step, &planned, plan.Scope{Names: map[string]any{"inputs": inputs}, Early: true})
		if lanes += len(planned.Lanes); lanes > plan.MaxLanes {
			return p.At(step, errTooManyLanes)
		} else if err != nil && !routed[step.ID] && !step.If.Late() {
			return p.At(step, err)
		} else if err != nil {
			planned.Problem = oneLine("%v", err)
		}
		r.Steps = append(r.Steps, planned)
	}
	return nil
}

func (r *Prepared) previewStep(step *plan.Step, planned *PlannedStep, scope plan.Scope) (err error) {
	if step.If != nil {
		planned.If = step.If.Text
	}
	if !step.If.Late() {
		holds, err := step.If.Holds(scope)
		if planned.Skipped = err == nil && !holds; !holds {
			return err
		}
	}
	for _, branch := range step.Route {
		condition := "else"
		if branch.If != nil {
			condition = "if " + branch.If.Text
		}
		planned.Routes = append(planned.Routes, condition+": "+cmp.Or(strings.Join(branch.To, ", "), "no step"))
	}
	if argument := step.Each.Hosts(); argument != "" && r.groups[step.ID] == nil {
		if r.groups[step.ID], err = r.hosts.expand(argument); err != nil {
			return fmt.Errorf("each: %w", err)
		}
	}
	items := []json.RawMessage{nil}
	if step.Kind == plan.KindRoute {
		return nil
	} else if step.Each != nil && step.Each.From.Late() {
		planned.Each = step.Each.From.Text
	} else if items, err = step.Items(scope, r.groups[step.ID]); err != nil {
		return err
	}
	scope.Lanes = len(items)
	for index, item := range items {
		scope.Names["item"], scope.Names["index"] = plan.FromJSON(item), index
		work, err := step.Fill(scope)
		if err == nil && step.Kind.OnHost() && !step.Host.Late() {
			err = r.checkOnHost(step, work)
		}
		if err != nil {
			return err
		}
		planned.Lanes = append(planned.Lanes, PlannedLane{index, item, work})
	}
	return nil
}

// checkUploads refuses a missing file, unless something could make it before its launch.
func (r *Prepared) checkUploads(step *plan.Step, work *plan.Work) error {
	if len(step.Needs) > 0 || step.Review != nil || step.Ready != nil {
		return nil
	}
	for _, path := range work.Uploads {
		if _, err := os.Lstat(secret.AbsolutePath(r.plan.Dir(), path)); err != nil {
			return fmt.Errorf("upload: %w", err)
		}
	}
	return nil
}

// checkOnHost refuses work that could never pass on its host.
func (r *Prepared) checkOnHost(step *plan.Step, work *plan.Work) error {
	host, err := r.hosts.one(work.Host)
	switch {
	case err != nil:
		return err
	case step.Kind == plan.KindReboot && host.Settings().Address == readiness.LocalLogin:
		return errLocalReboot
	case step.Late:
		return nil
	case step.Kind == plan.KindJob:
		return cmp.Or(host.Check(work.Job(false)), r.checkUploads(step, work))
	}
	probes := slices.DeleteFunc(plan.ForShell(work.Scripts(), false), func(text string) bool { return text == "" })
	return host.Check(controller.Job{Command: []string{string(step.Kind)}, Ready: probes})
}
