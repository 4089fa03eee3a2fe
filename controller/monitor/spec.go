package monitor

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobmon/controller"
	"jobmon/controller/config"
	"jobmon/controller/monitor/github"
	"jobmon/controller/monitor/hosts"
	"jobmon/internal/secret"
	"jobmon/internal/yamlfile"
	"jobmon/marker"
	"jobmon/readiness"
)

// The types of source that this package has itself.
const (
	TypeJob     = "job"
	TypeGitHub  = "github_actions"
	TypeProcess = "process"
	TypeProbe   = "probe"
)

const (
	defaultEvery   = yamlfile.Duration(15 * time.Second)
	shortestEvery  = yamlfile.Duration(100 * time.Millisecond)
	defaultStalled = yamlfile.Duration(marker.DefaultStallAfter)
	defaultSoft    = yamlfile.Duration(3 * time.Hour)
	defaultHard    = yamlfile.Duration(8 * time.Hour)
)

// A Spec is the content of a monitor's file. Once stored, its paths are
// absolute and its hosts resolved.
type Spec struct {
	Source    SourceSpec        `json:"source"           yaml:"source"`
	Every     yamlfile.Duration `json:"every"            yaml:"every"`
	Deadlines Deadlines         `json:"deadlines"        yaml:"deadlines"`
	Actions   Actions           `json:"actions,omitzero" yaml:"actions"`
}

// A SourceSpec says what to watch.
type SourceSpec struct {
	Type      string `json:"type"      yaml:"type"`
	Reference string `json:"reference" yaml:"reference"`
	// Host is for a job, a process or a probe.
	Host   string        `json:"host,omitempty" yaml:"host"`
	Access *hosts.Access `json:"access,omitempty"`
	// Dir is where this machine's commands run.
	Dir string `json:"dir,omitempty"`

	APIURL             string     `json:"api_url,omitempty"              yaml:"api_url"`
	CredentialRef      secret.Ref `json:"credential_ref,omitempty"       yaml:"credential_ref"`
	WriteCredentialRef secret.Ref `json:"write_credential_ref,omitempty" yaml:"write_credential_ref"`

	// ExitFile will hold a process's exit code, and Progress is a probe of how it advances.
	ExitFile string `json:"exit_file,omitempty" yaml:"exit_file"`
	Progress string `json:"progress,omitempty"  yaml:"progress"`

	// DoneWhen and FailedWhen are patterns for the whole of a probe's token.
	DoneWhen   string `json:"done_when,omitempty"   yaml:"done_when"`
	FailedWhen string `json:"failed_when,omitempty" yaml:"failed_when"`
}

// Deadlines are lengths of time. Zero means none.
type Deadlines struct {
	Stalled yamlfile.Duration `json:"stalled" yaml:"stalled"`
	Soft    yamlfile.Duration `json:"soft"    yaml:"soft"`
	Hard    yamlfile.Duration `json:"hard"    yaml:"hard"`
	// Unhealthy is how long the source may be unreadable. Zero means Stalled, or its default.
	Unhealthy yamlfile.Duration `json:"unhealthy" yaml:"unhealthy"`
}

// keysOf lists the keys that a type of source takes, beyond type and reference.
func keysOf(sourceType string) []string {
	return map[string][]string{
		TypeJob:     {"host"},
		TypeProcess: {"host", "exit_file", "progress"},
		TypeProbe:   {"host", "done_when", "failed_when"},
		TypeGitHub:  {"api_url", "credential_ref", "write_credential_ref"},
	}[sourceType]
}

// A specFile is a spec on its way from a file to the store.
type specFile struct {
	Spec
	*yamlfile.File
	api *controller.Controller
}

func (f *specFile) fault(key, format string, args ...any) error {
	return f.At(fmt.Errorf(key+": "+format, args...), "source", key)
}

// parse reads and checks a spec, whose relative paths start at dir. It touches no host.
func (s *Service) parse(name string, content []byte, dir string) (f *specFile, err error) {
	f = &specFile{api: s.api, Every: defaultEvery, Deadlines: Deadlines{Stalled: defaultStalled, Soft: defaultSoft, Hard: defaultHard}}
	if f.File, err = yamlfile.Decode(name, content, &f.Spec); err != nil {
		return nil, err
	}
	source := &f.Source
	source.Type, source.Dir = strings.ToLower(source.Type), secret.AbsolutePath(".", cmp.Or(dir, "."))
	if types := strings.Join(slices.Sorted(maps.Keys(s.sources)), ", "); source.Type == "" {
		return nil, f.At(errors.New("the spec needs a source with a type: one of "+types), "source")
	} else if s.sources[source.Type] == nil {
		return nil, f.fault("type", "%.40q is none of %s", source.Type, types)
	}
	if strings.TrimSpace(source.Reference) == "" {
		return nil, f.fault("reference", "it is missing")
	}
	for _, key := range f.Keys("source") {
		if key != "type" && key != "reference" && !slices.Contains(keysOf(source.Type), key) {
			return nil, f.fault(key, "a source of type %s has no use for it", source.Type)
		}
	}
	switch source.Type {
	case TypeGitHub:
		err = f.completeGitHub()
	case TypeJob:
		err = f.completeHost("")
	case TypeProcess:
		err = f.completeProcess()
	case TypeProbe:
		err = f.completeProbe()
	}
	if err == nil {
		err = cmp.Or(f.checkTimes(), f.completeActions())
	}
	return f, err
}

func (f *specFile) checkTimes() error {
	given, deadlines := f.Keys("deadlines"), &f.Deadlines
	if f.Every < shortestEvery {
		return f.At(fmt.Errorf("every: it must be at least %s", shortestEvery), "every")
	}
	if deadlines.Hard > 0 && deadlines.Soft > deadlines.Hard && slices.Contains(given, "soft") {
		return f.At(fmt.Errorf("the soft deadline (%s) is after the hard one (%s)", deadlines.Soft, deadlines.Hard), "deadlines", "soft")
	}
	return nil
}

func (f *specFile) completeGitHub() error {
	source := &f.Source
	if _, err := github.ParseRef(source.Reference); err != nil {
		return f.fault("reference", "%w", err)
	}
	source.APIURL = cmp.Or(source.APIURL, github.DefaultAPI)
	if err := config.CheckAPIURL(source.APIURL); err != nil {
		return f.fault("api_url", "it %w", err)
	}
	source.CredentialRef, source.WriteCredentialRef = source.CredentialRef.Absolute(source.Dir), source.WriteCredentialRef.Absolute(source.Dir)
	return nil
}

// completeHost takes the host from its key, or else from a reference HOST/NAME.
func (f *specFile) completeHost(fallback string) (err error) {
	source, key := &f.Source, "host"
	if host, reference, found := strings.CutLast(source.Reference, "/"); source.Host == "" && found && source.Type != TypeProbe {
		source.Host, source.Reference, key = host, reference, "reference"
	}
	if source.Host = cmp.Or(source.Host, fallback); source.Host == "" || source.Reference == "" {
		return f.fault("reference", "write HOST/%s, or give the host under host", strings.ToUpper(source.Type))
	}
	if source.Access, err = f.access(source.Host); err != nil {
		return f.fault(key, "%w", err)
	}
	source.Host = source.Access.Host.Name
	return nil
}

func (f *specFile) access(name string) (*hosts.Access, error) {
	host, err := f.api.Host(name)
	if err != nil {
		return nil, err
	}
	return hosts.AccessTo(host), nil
}

func isLocal(access *hosts.Access) bool { return access.Host.Address == "local" }

func (f *specFile) completeProcess() error {
	source := &f.Source
	if err := f.completeHost("local"); err != nil {
		return err
	}
	if pid, err := strconv.ParseInt(source.Reference, 10, 32); err != nil || pid < 1 {
		return f.fault("reference", "write PID or HOST/PID, with a PID above zero")
	}
	if isLocal(source.Access) {
		source.ExitFile = secret.AbsolutePath(source.Dir, source.ExitFile)
	}
	// The path is put between single quotes, which sh and PowerShell end differently.
	if strings.ContainsAny(source.ExitFile, "'‘’‚‛\x00\r\n") || strings.HasPrefix(source.ExitFile, "-") {
		return f.fault("exit_file", "its path must hold no single quote, and not begin with -")
	}
	if source.Progress == "" {
		return nil
	}
	return f.settleProbe("progress", &source.Progress)
}

func (f *specFile) completeProbe() error {
	if err := f.completeHost("local"); err != nil {
		return err
	}
	source := &f.Source
	return cmp.Or(f.completePattern("done_when", &source.DoneWhen), f.completePattern("failed_when", &source.FailedWhen), f.settleProbe("reference", &source.Reference))
}

// completePattern drops the line end of a YAML block, with which no token would match.
func (f *specFile) completePattern(key string, pattern *string) error {
	if *pattern = strings.TrimRight(*pattern, "\n"); strings.Contains(*pattern, "\n") {
		return f.fault(key, "write it on one line: a token's lines are joined by spaces")
	}
	if _, err := wholeToken(*pattern); err != nil {
		return f.fault(key, "%w", err)
	}
	return nil
}

// settleProbe checks a probe, and ties one of this machine to the spec's directory.
func (f *specFile) settleProbe(key string, text *string) error {
	probe, err := readiness.Parse(*text)
	if err != nil {
		return f.fault(key, "%w", err)
	}
	host, err := f.api.Open(f.Source.Access.Host)
	if err == nil {
		err = host.Check(controller.Job{Command: []string{"-"}, Progress: *text})
	}
	switch {
	case err != nil:
		return f.fault(key, "%w", cmp.Or(errors.Unwrap(err), err))
	case !isLocal(f.Source.Access) || !probe.OnHost():
	case probe.Kind == readiness.KindCmd:
		*text = readiness.KindLocalCmd + ":" + probe.Arg
	default:
		*text = probe.Kind + ":" + secret.AbsolutePath(f.Source.Dir, probe.Arg)
	}
	return nil
}
