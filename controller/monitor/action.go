package monitor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor/hosts"
	"jobmon/internal/secret"
	"jobmon/internal/yamlfile"
)

// The types of action.
const (
	ActionNotify      = "notify"
	ActionCollectLogs = "collect_logs"
	ActionRerun       = "rerun"
	ActionCommand     = "command"
	ActionLaunch      = "launch"
)

const (
	// maxRemedies is how many may fix nothing before a monitor is exhausted.
	maxRemedies           = 3
	maxActions            = 20
	defaultCommandTimeout = yamlfile.Duration(30 * time.Minute)
)

// A Risk says who may start an action.
type Risk string

// The risks, from the least.
const (
	Unattended    Risk = "unattended"
	NeedsApproval Risk = "needs-approval"
	Forbidden     Risk = "forbidden"
)

// RiskOf is the only source of an action's risk. No spec and no model has a say.
func RiskOf(actionType string) Risk {
	switch actionType {
	case ActionNotify, ActionCollectLogs:
		return Unattended
	case ActionRerun, ActionCommand, ActionLaunch:
		return NeedsApproval
	}
	return Forbidden
}

// Actions say what follows each turn of the work.
type Actions struct {
	OnSuccess []Action `json:"on_success,omitempty" yaml:"on_success"`
	OnFailure []Action `json:"on_failure,omitempty" yaml:"on_failure"`
	OnStall   []Action `json:"on_stall,omitempty"   yaml:"on_stall"`
}

func (a *Actions) on(verdict controller.Verdict) []Action {
	return map[controller.Verdict][]Action{controller.Done: a.OnSuccess, controller.Failed: a.OnFailure, controller.Stalled: a.OnStall}[verdict]
}

// An Action is one thing to do.
type Action struct {
	Type string `json:"type" yaml:"type"`
	// Message is for notify.
	Message string `json:"message,omitempty" yaml:"message"`

	// The rest is for command and launch, which both start a job.
	Command []string          `json:"command,omitempty" yaml:"command"`
	Host    string            `json:"host,omitempty"    yaml:"host"`
	Dir     string            `json:"dir,omitempty"     yaml:"dir"`
	Name    string            `json:"name,omitempty"    yaml:"name"`
	Env     []string          `json:"env,omitempty"     yaml:"env"`
	Sudo    bool              `json:"sudo,omitempty"    yaml:"sudo"`
	Timeout yamlfile.Duration `json:"timeout,omitempty" yaml:"timeout"`
	Access  *hosts.Access     `json:"access,omitempty"`
}

func (a Action) startsJob() bool { return a.Type == ActionCommand || a.Type == ActionLaunch }

// remedies reports whether the action is meant to mend work that stands so.
func (a Action) remedies(verdict controller.Verdict) bool {
	return verdict != controller.Done && (a.Type == ActionRerun || a.Type == ActionCommand)
}

func (a Action) job(id, localDir string) controller.Job {
	return controller.Job{ID: id, Name: a.Name, Command: a.Command, Dir: a.Dir, Env: a.Env, Sudo: a.Sudo, Timeout: time.Duration(a.Timeout), LocalDir: localDir}
}

// describe leaves out nothing that an approval is about.
func (a Action) describe(source *SourceSpec, pin string) string {
	switch {
	case a.Type == ActionRerun && source.Type == TypeGitHub:
		return fmt.Sprintf("rerun the failed jobs of %s, attempt %s", source.Reference, pin)
	case a.Type == ActionRerun:
		return fmt.Sprintf("rerun job %s on %s", pin, source.Host)
	case !a.startsJob():
		return a.Type
	}
	text := fmt.Sprintf("%s %q on %s", strings.Replace(a.Type, ActionCommand, "run", 1), a.Command, a.Host)
	if a.Dir != "" {
		text += fmt.Sprintf(" in %q", a.Dir)
	}
	if len(a.Env) > 0 {
		text += fmt.Sprintf(" with %q", a.Env)
	}
	if a.Sudo {
		text += " as root"
	}
	return text
}

// canRerun says why a source cannot be rerun, if it cannot.
func (s *SourceSpec) canRerun() error {
	switch {
	case s.Type == TypeGitHub && s.WriteCredentialRef == "":
		return errors.New("rerun needs the source's write_credential_ref; credential_ref is only ever used to read")
	case s.Type != TypeGitHub && s.Type != TypeJob:
		return fmt.Errorf("a source of type %s cannot be rerun", s.Type)
	}
	return nil
}

func (f *specFile) completeActions() error {
	for _, list := range []struct {
		key     string
		verdict controller.Verdict
	}{{"on_success", controller.Done}, {"on_failure", controller.Failed}, {"on_stall", controller.Stalled}} {
		actions, remedies := f.Actions.on(list.verdict), 0
		for i := range actions {
			err := f.completeAction(&actions[i], list.verdict, f.Keys("actions", list.key, i))
			if actions[i].remedies(list.verdict) {
				remedies++
			}
			if i == maxActions || remedies > maxRemedies {
				err = fmt.Errorf("a list may have %d actions, and %d remedies among them", maxActions, maxRemedies)
			}
			if err != nil {
				return f.At(fmt.Errorf("%s: %w", list.key, err), "actions", list.key, i)
			}
		}
	}
	return nil
}

func (f *specFile) completeAction(a *Action, verdict controller.Verdict, keys []string) (err error) {
	if a.Type = strings.ToLower(a.Type); RiskOf(a.Type) == Forbidden {
		return fmt.Errorf("an action of type %.40q cannot run: use notify, collect_logs, rerun, command or launch", a.Type)
	}
	if i := slices.IndexFunc(keys, func(key string) bool {
		return key == "message" && a.Type != ActionNotify || key != "message" && key != "type" && !a.startsJob()
	}); i >= 0 {
		return fmt.Errorf("%s has no use for %s", a.Type, keys[i])
	}
	switch {
	case a.Type == ActionRerun && verdict != controller.Failed:
		return errors.New("only work that has failed can be rerun")
	case a.Type == ActionRerun:
		return f.Source.canRerun()
	case !a.startsJob():
		return nil
	}
	if a.Access, err = f.access(cmp.Or(a.Host, f.Source.Host, "local")); err != nil {
		return err
	}
	if a.Host = a.Access.Host.Name; isLocal(a.Access) {
		a.Dir = secret.AbsolutePath(f.Source.Dir, cmp.Or(a.Dir, "."))
	}
	if a.Type == ActionCommand {
		a.Timeout = cmp.Or(a.Timeout, defaultCommandTimeout)
	}
	host, err := f.api.Open(a.Access.Host)
	if err != nil {
		return err
	}
	return host.Check(a.job("", ""))
}
