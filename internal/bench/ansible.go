package main

import (
	"path/filepath"
	"slices"
	"strings"

	"jobmon/internal/lab"
)

// ansible is Ansible, tuned by lab.AnsibleEnv.
// Its hosts need Python, which the OpenSSH servers have and the systemd host has not.
type ansible struct {
	u     *user
	bin   string
	hosts []string
}

func (u *user) ansible(hosts ...string) ansible {
	a := ansible{u, filepath.Join(lab.AnsiblePrefix(u.b), "bin"), hosts}
	lab.Need(u.b, "/usr/bin/python3")
	u.b.Cleanup(a.disconnect)
	return a
}

// command runs "ansible" or "ansible-playbook" with the hosts as its inventory.
func (a ansible) command(program string, args ...string) command {
	argv := slices.Concat([]string{filepath.Join(a.bin, program), "--inventory", strings.Join(a.hosts, ",") + ","}, args)
	tuning := lab.AnsibleEnv("/usr/bin/python3", a.sockets(), "-F "+a.u.sshConfig+" "+curve25519)
	return a.u.command(argv...).with(append(tuning, "ANSIBLE_FORKS=32", "ANSIBLE_TIMEOUT=120")...)
}

// launcher starts an async task and leaves it running. With poll "1" it waits for the task's end.
func (a ansible) launcher(line, poll string) command {
	return a.command("ansible", "all", "--args", line, "--background", "3600", "--poll", poll).printsTimes(len(a.hosts), `\| CHANGED`)
}

// status asks after an async task, which must be running.
func (a ansible) status(id string) command {
	return a.command("ansible", "all", "--module-name", "async_status", "--args", "jid="+id).printsTimes(len(a.hosts), `"finished": false`)
}

func (a ansible) sockets() string { return filepath.Join(a.u.home, "ansible-sockets") }

// disconnect closes the connections that Ansible has kept.
func (a ansible) disconnect() { lab.CloseKeptConnections(a.sockets()) }
