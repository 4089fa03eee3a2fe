package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"jobmon/controller"
	"jobmon/internal/secret"
)

// Work is a step filled in for one lane. It holds no secret's value.
type Work struct {
	Host      string                `json:"host,omitempty"`
	Command   []string              `json:"command,omitempty"`
	Name      string                `json:"name,omitempty"`
	Dir       string                `json:"dir,omitempty"`
	Env       []string              `json:"env,omitempty"`
	SecretEnv map[string]secret.Ref `json:"secret_env,omitempty"`
	Uploads   []string              `json:"uploads,omitempty"`
	Progress  Script                `json:"progress,omitzero"`
	Verify    []Script              `json:"verify,omitempty"`
	Cleanup   Script                `json:"cleanup,omitzero"`
	Ready     []Script              `json:"ready,omitempty"`
	Checks    []Script              `json:"checks,omitempty"`
	Score     Script                `json:"score,omitzero"`
	Question  string                `json:"question,omitempty"`
	// Options holds the other launch options, by their keys, as they would be typed.
	Options map[string]string `json:"options,omitempty"`
}

// Items returns the items of a step's lanes as JSON, or one empty item if it
// does not fan out. Hosts are the names that Each.Hosts stands for.
func (s *Step) Items(scope Scope, hosts []string) ([]json.RawMessage, error) {
	var list any
	switch {
	case s.Each == nil:
		return []json.RawMessage{nil}, nil
	case s.Each.Hosts() != "":
		list = hosts
	case s.Each.From == nil:
		list = s.Each.Items
	default:
		var err error
		if list, err = s.Each.From.sole().value(scope); err != nil {
			return nil, fmt.Errorf("each: %w", err)
		}
	}
	var items []json.RawMessage
	data, err := json.Marshal(list)
	if err != nil || json.Unmarshal(data, &items) != nil {
		return nil, fmt.Errorf("each gives %.40q, which is not a list", Text(list))
	} else if len(data) > 16*MaxValue {
		return nil, fmt.Errorf("each gives a list larger than %d MiB", 16*MaxValue>>20)
	}
	if limit := cmp.Or(s.MaxWidth, MaxWidth); len(items) > limit {
		return nil, fmt.Errorf("each gives %d lanes, and the maximum width is %d", len(items), limit)
	} else if needed := s.Strategy.Needed(len(items)); needed > len(items) {
		return nil, fmt.Errorf("%d lanes must succeed, and each gives only %d", needed, len(items))
	}
	return items, nil
}

// A filler keeps the first error of many fillings.
type filler struct {
	scope Scope
	err   error
	size  int
}

func (f *filler) count(key string, size int) {
	if f.size += size; f.size*max(f.scope.Lanes, 1) > MaxWork {
		f.note(key, fmt.Errorf("filled in for all its lanes, the step is larger than %d MiB", MaxWork>>20))
	}
}

func (f *filler) note(key string, err error) {
	if f.err == nil && err != nil {
		f.err = fmt.Errorf("%s: %w", key, err)
	}
}

func (f *filler) parts(key string, t *Template) []string {
	if f.err != nil || t == nil {
		return nil
	}
	parts, err := t.parts(f.scope)
	f.note(key, err)
	for _, part := range parts {
		f.count(key, len(part))
	}
	return parts
}

func (f *filler) text(key string, t *Template) string { return strings.Join(f.parts(key, t), "") }

func (f *filler) command(templates []*Template) []string {
	arguments := make([][]string, len(templates))
	for i, t := range templates {
		arguments[i] = f.parts("command", t)
	}
	if f.err != nil || len(templates) == 0 {
		return nil
	}
	command, err := keepAsText(templates, arguments, f.scope)
	f.note("command", err)
	return command
}

// nonEmpty is text for a key that an empty value would switch off.
func (f *filler) nonEmpty(key string, t *Template) string {
	text := f.text(key, t)
	if t != nil && text == "" {
		f.note(key, fmt.Errorf("%q is empty", t.Text))
	}
	return text
}

func (f *filler) script(key string, t *Template) Script {
	parts := f.parts(key, t)
	if len(parts) <= 1 {
		return Script{Text: strings.Join(parts, "")}
	} else if key == "cleanup" {
		return Script{Parts: parts}
	}
	script, err := probeOf(t, parts, f.scope)
	f.note(key, err)
	return script
}

func (f *filler) scripts(key string, list []*Template) (scripts []Script) {
	for _, t := range list {
		scripts = append(scripts, f.script(key, t))
	}
	return scripts
}

// Fill fills the step in for the lane whose item the scope holds.
func (s *Step) Fill(scope Scope) (*Work, error) {
	f := &filler{scope: scope}
	w := &Work{
		Host: f.nonEmpty("host", s.Host), Name: f.nonEmpty("name", s.Name), Dir: f.nonEmpty("dir", s.Dir),
		Progress: f.script("progress", s.Progress), Verify: f.scripts("verify", s.Verify), Cleanup: f.script("cleanup", s.Cleanup),
		Command: f.command(s.Command), Question: f.text("review", s.Review) + f.text("approve", s.Approve),
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		w.Env = append(w.Env, name+"="+f.text("env", s.Env[name]))
	}
	for name, t := range s.SecretEnv {
		if w.SecretEnv == nil {
			w.SecretEnv = map[string]secret.Ref{}
		}
		// An optional secret that was not given sets no variable.
		if text := strings.TrimSpace(f.text("secret-env", t)); text != "" {
			ref, err := secret.ParseRef(text)
			f.note("secret-env", err)
			w.SecretEnv[name] = ref
		}
	}
	for _, path := range s.Upload {
		w.Uploads = append(w.Uploads, f.nonEmpty("upload", path))
	}
	for key, t := range s.options() {
		if w.Options == nil {
			w.Options = map[string]string{}
		}
		if w.Options[key] = f.text(key, t); !scope.Early || !t.Late() {
			f.note(key, setOption(new(controller.Job), key, w.Options[key]))
		}
	}
	if s.Ready != nil {
		w.Ready = f.scripts("ready", s.Ready.List)
	}
	if s.Gate != nil {
		w.Checks, w.Score = f.scripts("checks", s.Gate.Checks), f.script("score", s.Gate.Score)
	}
	if s.Ask != nil {
		w.Question = f.text("question", s.Ask.Question)
	}
	return w, f.err
}

// Scripts returns every probe, and the cleanup command.
func (w *Work) Scripts() []Script {
	return slices.Concat(w.Verify, w.Ready, w.Checks, []Script{w.Progress, w.Score, w.Cleanup})
}

// ForShell returns the texts of scripts, as Script.For does.
func ForShell(scripts []Script, windows bool) (texts []string) {
	for _, script := range scripts {
		texts = append(texts, script.For(windows))
	}
	return texts
}

// Job returns the work as a job with no id, and no LocalDir.
func (w *Work) Job(windows bool) controller.Job {
	job := controller.Job{
		Name: w.Name, Command: w.Command, Dir: w.Dir, Env: w.Env, SecretEnv: w.SecretEnv, Uploads: w.Uploads,
		Progress: w.Progress.For(windows), Verify: ForShell(w.Verify, windows), Cleanup: w.Cleanup.For(windows),
		Ready: ForShell(w.Ready, windows), ReadyTimeout: controller.DefaultReadyTimeout,
	}
	for key, text := range w.Options {
		_ = setOption(&job, key, text) // a bad one was refused when it was read or filled in
	}
	return job
}
