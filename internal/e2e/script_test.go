package e2e

import (
	"errors"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts runs testdata/scripts, in which "jobmon CODE ARG..." runs jobmon and wants that exit code,
// and $HOME is the login directory of the host "local".
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata/scripts",
		Setup: func(env *testscript.Env) error {
			t := env.T().(testing.TB)
			user := NewUser(t, Local(t))
			env.Vars = append(append(env.Vars, user.Environ()...), "JOBMON="+user.Program)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"jobmon": func(ts *testscript.TestScript, _ bool, args []string) {
				code, err := 0, ts.Exec(ts.Getenv("JOBMON"), args[1:]...)
				if exit, ok := errors.AsType[*exec.ExitError](err); ok {
					code, err = exit.ExitCode(), nil
				}
				if ts.Check(err); strconv.Itoa(code) != args[0] {
					ts.Fatalf("exit %d, want %s", code, args[0])
				}
			},
		},
	})
}
