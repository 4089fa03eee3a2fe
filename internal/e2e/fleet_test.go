package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"jobmon/controller"
	"jobmon/internal/lab"
)

func TestManyHosts(t *testing.T) {
	t.Parallel()
	a, b := OpenSSH(t, lab.SSHOptions{}), Dropbear(t)
	dead, proxy := OpenSSH(t, lab.SSHOptions{}).Proxied(t)
	user := NewUser(t, a, b, dead)
	user.Configure(fmt.Sprintf(`hosts:
  dead: {address: %s, groups: [all]}
  a: {address: %s, groups: [all, up]}
  b: {address: %s, groups: [all, up]}
`, dead.Host, a.Host, b.Host))
	user.Run("ready", "@all").OK().Says("^a: ready", "^b: ready", "^dead: ready")
	job := user.Run("launch", "@all", "--parallel", "2", "--", "sh", "-c", `until [ -s code ]; do sleep 0.05; done; exit "$(cat code)"`).OK().ID()
	user.Run("status", "@all", job).Exit(3).Says(`^a: \[.*status=WORKING`, `^b: \[.*status=WORKING`, `^dead: \[.*status=WORKING`)

	proxy.Silence()
	waiter := user.Start("wait", "@all", job, "--json", "--parallel", "1")
	a.Put(t, a.Join(a.Home, "code"), "0")
	b.Put(t, b.Join(b.Home, "code"), "9")
	waiter.Await("the live hosts' lines", func() bool { return strings.Count(waiter.Stdout(), "\n") == 2 })
	user.Run("status", "a,b", job).Exit(1)
	user.Run("status", "a,", job).Refused()
	proxy.Recover()
	user.Run("cancel", "@all", job).OK().Says(`^a: .*status=DONE`, `^dead: .*reason=canceled`)

	got := map[string]string{}
	for line := range strings.Lines(waiter.Wait().Exit(1).Stdout) {
		var status controller.Status
		if err := json.Unmarshal([]byte(line), &status); err != nil || string(status.Job) != job {
			t.Fatalf("%v: %s", err, line)
		}
		got[status.Host] = status.Summary()
	}
	if want := "map[a:DONE b:FAILED (exit) dead:FAILED (canceled)]"; fmt.Sprint(got) != want {
		t.Errorf("got %v", got)
	}

	proxy.Refuse()
	second := user.Run("launch", "@all", "--wait", "--", "true").Exit(5).Says(`^a: .*status=DONE`, `^dead: UNKNOWN`).ID()
	user.Run("status", "@up", second).OK()
	user.Run("status", "@all", second).Exit(5)
	proxy.Recover()
	user.Run("wait", "@all").Exit(2).Says("^dead: REFUSED: .*" + second + ", never started")
	user.Run("list", "@up").OK().Says(`^a +`+job+` +- +DONE`, `^b +`+second)
	user.Run("rm", "@all", job).OK().Says("^a: removed", "^dead: removed")
	user.Run("status", "@none").Refused("none")
}
