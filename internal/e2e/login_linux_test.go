package e2e

import (
	"fmt"
	"strings"
	"testing"

	"jobmon/internal/lab"
)

func TestAStepSeesWhatEarlierStepsDidToItsAccount(t *testing.T) {
	t.Parallel()
	target := SystemdUser(t, SharedSystemd(t), lab.UserOptions{Sudo: "ALL=(ALL) NOPASSWD: ALL"})
	user := NewUser(t, target)
	var steps strings.Builder
	for i, script := range []string{
		`sudo usermod -aG adm $USER`,
		`id -nG | grep -qw adm`,
		`echo export INSTALLED=yes >~/.bashrc`,
		`test $INSTALLED = yes`,
	} {
		fmt.Fprintf(&steps, "  - {id: s%d, host: %s, command: [sh, -c, '%s'], needs: [%s]}\n", i, target.Host, script, strings.TrimPrefix(fmt.Sprint("s", i-1), "s-1"))
	}
	user.WriteFile("plan.yaml", "name: account\nsteps:\n"+steps.String())
	user.Run("run", "start", "plan.yaml").OK()
}
