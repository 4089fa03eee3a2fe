//go:build linux

package chaos

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"jobmon/controller"
	"jobmon/internal/lab"
)

// sharedPython is where a host with no Python of its own sees Ansible's.
const sharedPython = "/opt/python"

var ansibleContender = contender{
	name:   "Ansible async",
	shares: func(t testing.TB) map[string]string { return map[string]string{sharedPython: lab.AnsiblePrefix(t)} },
	start:  startAnsible,
}

// ansible starts a job with "async" and "poll: 0", and asks with async_status.
type ansible struct {
	peer
	prefix, sockets string
	// jobs maps a trial to the id of its task, and results to its last finished ansibleResult.
	jobs, results sync.Map
}

type ansibleResult struct {
	Job      string `json:"ansible_job_id"`
	Started  bool   `json:"started"`
	Finished bool   `json:"finished"`
	Code     *int   `json:"rc"`
	Message  string `json:"msg"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
}

func startAnsible(r *round) tool {
	// Not TempDir: its path is too long for sockets.
	sockets, err := os.MkdirTemp("", "ansible")
	check(r.t, err)
	a := &ansible{peer: peer{r}, prefix: lab.AnsiblePrefix(r.t), sockets: sockets}
	r.t.Cleanup(func() { a.finish(); os.RemoveAll(sockets) })
	return a
}

func (a *ansible) module(ctx context.Context, tr *trial, name string, arguments any, flags ...string) (result ansibleResult, ok bool) {
	encoded, err := json.Marshal(arguments)
	check(a.t, err)
	python := sharedPython
	if a.plan.Host == bareHost {
		python = a.prefix
	}
	cmd := exec.Command(filepath.Join(a.prefix, "bin", "ansible"),
		append(flags, "all", "--inventory", tr.target.Host+",", "--module-name", name, "--args", string(encoded))...)
	cmd.Env = slices.Concat(a.user.Environ(), []string{"LC_ALL=C.UTF-8"},
		lab.AnsibleEnv(python+"/bin/python3", a.sockets, "-F "+a.user.SSHConfig+" "+peerSSHOptions))
	said := tr.call(ctx, name, cmd)
	if _, object, found := strings.Cut(said.stdout, " => "); found {
		_ = json.NewDecoder(strings.NewReader(object)).Decode(&result) // a killed one says nothing
	}
	if result.Message != "" {
		a.logf(tr, "(%s)", ending(result.Message, 200))
	}
	return result, said.code == 0
}

func (a *ansible) launch(ctx context.Context, tr *trial) launchAnswer {
	arguments := map[string]any{"argv": tr.job.command, "strip_empty_ends": false}
	result, ok := a.module(ctx, tr, "command", arguments, "--background", "3600", "--poll", "0")
	if !ok || result.Job == "" {
		return doubtful
	}
	a.jobs.Store(tr, result.Job)
	return started
}

// look takes only a finished task for a verdict, and no error of async_status itself.
func (a *ansible) look(ctx context.Context, tr *trial) verdict {
	job, launched := a.jobs.Load(tr)
	if !launched {
		return verdict{Status: controller.Unknown}
	}
	result, ok := a.module(ctx, tr, "async_status", map[string]any{"jid": job})
	switch {
	case !result.Finished && ok:
		return verdict{Status: controller.Working}
	case !result.Finished:
		return verdict{Status: controller.Unknown}
	}
	a.results.Store(tr, result)
	v := verdict{Status: controller.Failed}
	if result.Code != nil {
		v.ExitCode = new(uint32(*result.Code))
	}
	if ok {
		v.Status = controller.Done
	}
	return v
}

func (a *ansible) collect(tr *trial) {
	stored, _ := a.results.Load(tr)
	// Without an exit code, the streams are those of Ansible's module.
	if result := stored.(ansibleResult); result.Code != nil {
		tr.update(func() { tr.record.Stored = streams{result.Stdout, result.Stderr} })
	}
}

func (a *ansible) finish() { lab.CloseKeptConnections(a.sockets) }
