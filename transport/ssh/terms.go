package ssh

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
)

// Terms covers the settings of each hop, the agent, and the variables that are
// sent. Where a ProxyCommand leads is known only to that command.
func (r *renewing) Terms(ctx context.Context) string {
	e := r.current.Load()
	if e.resolve(ctx) != nil {
		return ""
	}
	terms := slices.DeleteFunc(e.settings.environment(), isForDisplay)
	slices.Sort(terms)
	terms = append(terms, cmp.Or(e.options.AgentSocket, os.Getenv("SSH_AUTH_SOCK")))
	for ; e.settings.get("proxycommand") == ""; e = e.jump.endpoint {
		if terms = append(terms, e.settings.text); e.jump == nil {
			return digest(terms...)
		}
	}
	return ""
}

// isForDisplay picks the variables that systems send by default, and that a
// service does not share with a terminal.
func isForDisplay(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	return strings.HasPrefix(name, "LC_") || slices.Contains([]string{"LANG", "LANGUAGE", "COLORTERM", "NO_COLOR", "XMODIFIERS"}, name)
}

func (c *conn) Recheck(ctx context.Context) error {
	return (&hostKeyCheck{login: &login{endpoint: c.endpoint, ctx: ctx}}).check(c.hostKey)
}
