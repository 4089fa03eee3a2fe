// Package plan reads plan files, checks their inputs and limits, and fills in
// their steps. It touches no host and no database.
package plan

import (
	"path/filepath"

	"jobmon/internal/yamlfile"
)

// Bounds that no plan or setting can raise.
const (
	MaxSteps  = 500
	MaxInputs = 200
	// MaxWidth is the most lanes of one step, and MaxLanes of one generation.
	MaxWidth = 10_000
	MaxLanes = 100_000
	// MaxValue is the size in bytes of an input, an answer or a filled-in value.
	MaxValue = 256 << 10
	// MaxWork is the size in bytes of a step, filled in for all its lanes.
	MaxWork = 64 << 20
)

// A Plan is a checked plan file. The doc tags are the text of the JSON Schema.
type Plan struct {
	Name        string            `yaml:"name"        doc:"The plan's name, shown in lists." required:"true"`
	Description string            `yaml:"description" doc:"What the plan does."`
	Inputs      map[string]*Input `yaml:"inputs"      doc:"Values given with --input NAME=VALUE."`
	Limits      limitKeys         `yaml:"limits"      doc:"Limits, each of which --limit NAME=VALUE overrides."`
	Steps       []*Step           `yaml:"steps"       doc:"The steps, ordered by their needs." required:"true"`

	// Path is absolute, and Source is the file's text.
	Path, Source string
	// InputNames are in the order of the file.
	InputNames []string
	// Order holds each step after all that it needs.
	Order []*Step

	byID map[string]*Step
	file *yamlfile.File
}

// A Kind says what a step does.
type Kind string

// The kinds of step.
const (
	KindJob     Kind = "job"
	KindReady   Kind = "ready"
	KindReboot  Kind = "reboot"
	KindGate    Kind = "gate"
	KindRoute   Kind = "route"
	KindAsk     Kind = "ask"
	KindApprove Kind = "approve"
)

// OnHost reports whether steps of this kind work on a host.
func (k Kind) OnHost() bool {
	return k == KindJob || k == KindReady || k == KindReboot || k == KindGate
}

// A Step is one stage of a plan, done once in each of its lanes.
type Step struct {
	ID    string       `yaml:"id"    doc:"The step's name: letters, digits, - and _." required:"true"`
	Needs Many[string] `yaml:"needs" doc:"The steps that must finish first."`
	If    *Template    `yaml:"if"    doc:"A condition. If it does not hold, the step is skipped and its dependants go on."`

	Each     *Each     `yaml:"each"      doc:"A list, an expression that gives one, or hosts such as @web. Each item gets a lane."`
	Window   int       `yaml:"window"    doc:"How many lanes work at once."`
	MaxWidth int       `yaml:"max_width" doc:"The most lanes that the step may have."`
	Strategy *Strategy `yaml:"strategy"  doc:"What failed lanes mean: all, fail_fast, or {best_effort: N}."`
	Retry    *Retry    `yaml:"retry"     doc:"Try a failed lane again."`
	Host     *Template `yaml:"host"      doc:"The one host that a lane works on."`

	Command []*Template `yaml:"command" doc:"Run a job: the program and its arguments."`
	Launch  `yaml:",inline"`
	Review  *Template `yaml:"review" doc:"Ask a person to approve or edit the command before it runs."`

	Ready        *Probes                    `yaml:"ready"         doc:"Wait for a login and these probes; true waits for the login alone."`
	ReadyTimeout *Option[yamlfile.Duration] `yaml:"ready-timeout" doc:"How long a ready probe may say no."`
	Reboot       bool                       `yaml:"reboot"        doc:"Restart the host, and wait until the new boot is ready."`
	Gate         *Gate                      `yaml:"gate"          doc:"Judge a host by probes."`
	Route        []*Branch                  `yaml:"route"         doc:"Take the first branch whose condition holds. The last has none."`
	Ask          *Ask                       `yaml:"ask"           doc:"Ask a person for a value."`
	Approve      *Template                  `yaml:"approve"       doc:"Ask a person to approve, request changes or reject."`

	Revise Many[string] `yaml:"revise" doc:"The steps that a new generation repeats after a failed gate or a request for changes."`
	Seed   string       `yaml:"seed"   doc:"The generation that a revision reads as seed." enum:"latest,best"`

	Kind Kind
	// Reads are the steps that its expressions name, and Inputs the inputs.
	Reads, Inputs []string
	// Late is true if an expression reads what only a run can know.
	Late bool
	// Routes are the route steps that can choose it.
	Routes []string

	upstream map[string]bool
}

// Launch holds the options of "jobmon launch", under their flags' names.
type Launch struct {
	Name          *Template                  `yaml:"name"           doc:"A name that only one live job on the host may have."`
	Dir           *Template                  `yaml:"dir"            doc:"The working directory on the host."`
	Env           Pairs                      `yaml:"env"            doc:"Variables to set."`
	SecretEnv     Pairs                      `yaml:"secret-env"     doc:"Variables to set to secrets: each a reference or a secret input."`
	Upload        Many[*Template]            `yaml:"upload"         doc:"Files and directories to send, relative to the plan."`
	Sudo          *Option[bool]              `yaml:"sudo"           doc:"Run the job as root."`
	RunAs         *Option[string]            `yaml:"run-as"         doc:"On Windows, the job's logon." enum:"system,password"`
	Timeout       *Option[yamlfile.Duration] `yaml:"timeout"        doc:"End the job after this long."`
	Grace         *Option[yamlfile.Duration] `yaml:"grace"          doc:"The time between TERM and KILL."`
	OKExit        *Option[ExitCodes]         `yaml:"ok-exit"        doc:"The exit codes that mean DONE."`
	StallAfter    *Option[yamlfile.Duration] `yaml:"stall-after"    doc:"Call the job STALLED after this long without progress."`
	Progress      *Template                  `yaml:"progress"       doc:"Take progress from a probe."`
	ProgressRegex *Option[string]            `yaml:"progress-regex" doc:"Take progress from output that matches a pattern."`
	Verify        Many[*Template]            `yaml:"verify"         doc:"Probes that must pass before the job is DONE."`
	VerifyTimeout *Option[yamlfile.Duration] `yaml:"verify-timeout" doc:"How long a verify probe may take to pass."`
	Cleanup       *Template                  `yaml:"cleanup"        doc:"A shell command to run on the host after the verdict."`
	OnReboot      *Option[string]            `yaml:"on-reboot"      doc:"What a restart of the host means." enum:"fail,resume,verify"`
	MaxAttempts   *Option[int]               `yaml:"max-attempts"   doc:"How often the command may run under on-reboot: resume."`
}

// Retry says how often a lane is tried.
type Retry struct {
	Attempts int               `yaml:"attempts" doc:"The most tries, the first included." required:"true"`
	Delay    yamlfile.Duration `yaml:"delay"    doc:"The wait between two tries."`
}

// A Gate passes if all its checks do, and its score is high enough.
type Gate struct {
	Checks   Many[*Template] `yaml:"checks"    doc:"Probes that must all pass."`
	Score    *Template       `yaml:"score"     doc:"A probe whose token is a number; higher is better."`
	MinScore *float64        `yaml:"min_score" doc:"The lowest score that passes."`
	Advisory bool            `yaml:"advisory"  doc:"Only record the verdict, for a route to read."`
}

// A Branch is one way out of a route.
type Branch struct {
	If *Template    `yaml:"if" doc:"The condition; the default has none."`
	To Many[string] `yaml:"to" doc:"The steps to take."`
}

// Ask is a typed question.
type Ask struct {
	Question *Template `yaml:"question" doc:"What to ask." required:"true"`
	Field    `yaml:",inline"`
}

// Dir is where the plan's relative paths start.
func (p *Plan) Dir() string { return filepath.Dir(p.Path) }

// Step returns the step with that id, or nil.
func (p *Plan) Step(id string) *Step { return p.byID[id] }

// From returns the steps with those ids and all their dependants, in order.
func (p *Plan) From(ids ...string) (steps []*Step) {
	for _, step := range p.Order {
		for _, id := range ids {
			if step.ID == id || step.upstream[id] {
				steps = append(steps, step)
				break
			}
		}
	}
	return steps
}

// Attempts is how often a lane may be tried.
func (s *Step) Attempts() int {
	if s.Retry == nil {
		return 1
	}
	return s.Retry.Attempts
}
