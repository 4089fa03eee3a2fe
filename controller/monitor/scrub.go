package monitor

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"jobmon/controller"
	"jobmon/controller/monitor/hosts"
	"jobmon/controller/store"
	"jobmon/internal/secret"
	"jobmon/marker"
)

const (
	// shortestSecret keeps a trivial password from masking letters all over the text.
	shortestSecret = 4
	maxDetail      = 1000
)

// secretShapes matches what looks like a secret that jobmon was never told of.
// The first group, if it matches, is the label to keep.
var secretShapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`((?i:authorization["']?\s*[:=]\s*["']?(?:\w+ )?|bearer +|` +
		`(?:password|passwd|secret|token|(?:api|access|private)[_-]?key)["']?[ \t]*[:=][ \t]*))(?:"[^"\n]*"|'[^'\n]*'|\S+)|` +
		`(://[^\s/:@]+:)[^\s/@]+|-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|$)|` +
		`\b(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|sk-|AKIA|ASIA|eyJ)[\w.-]{16,}`)
})

// A secretCache spares the keychain a question at every check.
type secretCache struct{ entries sync.Map }

type cachedSecret struct {
	value string
	read  time.Time
}

// value is "" for a secret that cannot be read, and so cannot have been used either.
func (c *secretCache) value(ref secret.Ref) string {
	if known, ok := c.entries.Load(ref); ok && time.Since(known.(cachedSecret).read) < 10*time.Second {
		return known.(cachedSecret).value
	}
	value, _ := ref.Resolve()
	if strings.HasPrefix(string(ref), "keychain:") {
		c.entries.Store(ref, cachedSecret{value, time.Now()})
	}
	return value
}

// A scrubber is the values to hide. It hides them first and cuts after, so
// that no part of one is left.
type scrubber []string

func (s *Service) scrubber(r *record, more ...secret.Ref) (values scrubber) {
	settings := s.settings()
	add := func(value string) {
		for part := range strings.Lines(value) {
			if part = strings.TrimSpace(part); len(part) >= shortestSecret {
				values = append(values, part)
			}
		}
	}
	add(settings.Notifications.Webhook)
	for _, ref := range append(slices.Concat(r.Spec.secrets(), more), settings.Advisor.APIKeyRef, "env:"+controller.PasswordVariable, "env:"+controller.SudoPasswordVariable) {
		if ref != "" {
			add(s.secrets.value(ref))
		}
	}
	return values
}

// inheritedSecrets lists the variables that hold any monitor's secret. A job on
// this machine inherits them, and may print them.
func (s *Service) inheritedSecrets(ctx context.Context) (refs []secret.Ref, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		refs, err = store.Select(tx, store.Itself[secret.Ref], `SELECT DISTINCT atom FROM monitors, json_tree(spec) AS node
			WHERE instr(spec, '_ref":"env:') AND node.key GLOB '*_ref' AND atom GLOB 'env:*'`)
		return err
	})
	return refs, err
}

// secrets lists the references that the spec names.
func (s *Spec) secrets() []secret.Ref {
	refs := []secret.Ref{s.Source.CredentialRef, s.Source.WriteCredentialRef}
	accesses := []*hosts.Access{s.Source.Access}
	for _, action := range slices.Concat(s.Actions.OnSuccess, s.Actions.OnFailure, s.Actions.OnStall) {
		accesses = append(accesses, action.Access)
	}
	for _, access := range accesses {
		if access != nil {
			if refs = append(refs, access.Host.PasswordRef, access.Host.SudoPasswordRef); access.Host.VM != nil {
				refs = append(refs, access.Host.VM.TokenRef)
			}
		}
	}
	return slices.DeleteFunc(refs, func(ref secret.Ref) bool { return ref == "" })
}

func (s scrubber) line(text string) string {
	return marker.OneLine(secret.Redact(text, s...), maxDetail)
}

// output returns the last bytes of a program's output, also without what only looks like a secret.
func (s scrubber) output(text string, limit int) string {
	text = secretShapes().ReplaceAllString(secret.Redact(ansi.Strip(text), s...), "${1}${2}"+secret.Mask)
	lines := strings.Split(strings.ToValidUTF8(text[max(0, len(text)-limit):], ""), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(marker.OneLine(line, limit), " ")
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// logs shares the limit among the parts.
func (s scrubber) logs(logs []Log, limit int) []Log {
	for i, log := range logs {
		logs[i] = Log{Name: s.line(log.Name), Text: s.output(log.Text, limit/len(logs))}
	}
	return logs
}

func (s scrubber) reading(r *Reading) {
	r.Reason, r.Detail, r.Hint, r.Phase = marker.OneLine(r.Reason, 100), s.line(r.Detail), s.line(r.Hint), s.line(r.Phase)
	r.Progress = marker.ShortToken(secret.Redact(r.Progress, s...))
	job := r.Job
	if job == nil {
		return
	}
	// The job's output stays on its host, unless collect_logs asks for it.
	job.Tail, job.Outputs = nil, nil
	texts := []*controller.Text{&job.Detail, &job.Phase, &job.Progress, &job.Next, &job.Cleanup}
	for i := range job.Verify {
		texts = append(texts, &job.Verify[i].Summary)
	}
	if job.Probe != nil {
		texts = append(texts, &job.Probe.Summary)
	}
	if job.LastKnown != nil {
		texts = append(texts, &job.LastKnown.Phase, &job.LastKnown.Progress)
	}
	for _, text := range texts {
		*text = controller.Text(s.line(string(*text)))
	}
}
