package e2e

import (
	"strings"
	"testing"

	"jobmon/internal/lab"
)

func TestALongLogCrossesASlowLinkCompressed(t *testing.T) {
	t.Parallel()
	direct := OpenSSH(t, lab.SSHOptions{})
	target, proxy := direct.Proxied(t)
	user := NewUser(t, direct, target)
	const line, lines = "a line that repeats\n", 500_000
	job := user.Launch(direct, direct.Job("repeat", "500000", line))
	user.Wait(direct, job, "DONE")
	proxy.SetBandwidth(10 << 20)
	if got := user.Output(target, job); got != strings.Repeat(line, lines) {
		t.Errorf("got %d bytes, want %d", len(got), lines*len(line))
	}
	if sent := proxy.Stats().ToClient; sent > int64(lines*len(line)/2) {
		t.Errorf("%d bytes crossed the link", sent)
	}
}
