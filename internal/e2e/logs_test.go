package e2e

import (
	"fmt"
	"strings"
	"testing"

	"jobmon/controller"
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

func TestALongLogComesOnceAcrossACut(t *testing.T) {
	t.Parallel()
	direct := OpenSSH(t, lab.SSHOptions{})
	target, proxy := direct.Proxied(t)
	user := NewUser(t, direct, target)
	var steps []string
	var stdout, stderr string
	for piece := range 6 {
		steps = append(steps, "noise", fmt.Sprint(piece), "1000000", "warn", fmt.Sprint(piece), "repeat", "30000", "a line\n")
		stdout, stderr = stdout+noise(int64(piece), 1_000_000)+strings.Repeat("a line\n", 30_000), stderr+fmt.Sprintln(piece)
	}
	job := user.Launch(direct, direct.Job(steps...))
	user.Wait(direct, job, "DONE")
	for i, cut := range []int64{50_000, 700_000, 3_000_000, 5_500_000} {
		proxy.SetBandwidth(i % 2 * 20 << 20)
		proxy.CutNextAfter(cut, lab.ToClient)
		got := user.Run("logs", target.Host, job, "--raw").OK()
		if got.Stdout != stdout || got.Stderr != stderr || proxy.Stats().Cuts != i+1 {
			t.Fatalf("cut at %d: got %d bytes, want %d; stderr %q; %+v", cut, len(got.Stdout), len(stdout), got.Stderr, proxy.Stats())
		}
	}
}

func TestFollowingOutlastsAnOutageAfterTheVerdict(t *testing.T) {
	t.Parallel()
	direct := OpenSSH(t, lab.SSHOptions{})
	target, proxy := direct.Proxied(t)
	user := NewUser(t, direct, target)
	const size = 24 << 20 // more than is asked for at once
	job := user.Launch(direct, direct.Job("noise", "1", fmt.Sprint(size)))
	user.Wait(direct, job, "DONE")
	api := user.Controller()
	defer api.Close()
	host, err := api.Host(target.Host)
	check(t, err)

	var got []byte
	outages := 0
	options := controller.LogOptions{Raw: true, Follow: true, Report: func(controller.Status) {
		outages++
		proxy.Recover()
	}}
	_, err = host.Logs(t.Context(), job, options, func(chunk controller.Chunk) error {
		if got == nil {
			proxy.Refuse()
			proxy.Cut()
		}
		for _, output := range chunk.Raw.Runs() {
			got = append(got, output...)
		}
		return nil
	})
	if err != nil || outages == 0 || string(got) != noise(1, size) {
		t.Errorf("%d of %d bytes after %d reports of an outage: %v", len(got), size, outages, err)
	}
}
