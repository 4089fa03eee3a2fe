package main

import (
	"log"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"jobmon/internal/lab"
)

// ansibleBin returns the directory of Ansible's programs. It installs them in the lab's cache on first use.
func (b *bench) ansibleBin() string {
	prefix := filepath.Join(lab.CacheDir(), "ansible")
	if !exists(filepath.Join(prefix, "bin", "ansible")) {
		install := exec.Command(lab.Program(b, "micromamba"), "create", "--yes", "--prefix", prefix, "--channel", "conda-forge", "ansible-core=2.20")
		log.Print(install)
		if output, err := install.CombinedOutput(); err != nil {
			b.Fatalf("install Ansible: %v\n%s", err, output)
		}
	}
	return filepath.Join(prefix, "bin")
}

// ansible is Ansible, tuned as its manual advises: pipelining, kept connections, no facts, a named interpreter.
// Its hosts need Python, which the OpenSSH servers have and the systemd host has not.
type ansible struct {
	u     *user
	bin   string
	hosts []string
}

func (u *user) ansible(hosts ...string) ansible {
	a := ansible{u, u.b.ansibleBin(), hosts}
	lab.Need(u.b, "/usr/bin/python3")
	u.b.Cleanup(a.disconnect)
	return a
}

// command runs "ansible" or "ansible-playbook" with the hosts as its inventory.
func (a ansible) command(program string, args ...string) command {
	argv := slices.Concat([]string{filepath.Join(a.bin, program), "--inventory", strings.Join(a.hosts, ",") + ","}, args)
	return a.u.command(argv...).with(
		"ANSIBLE_PIPELINING=true", "ANSIBLE_GATHERING=explicit", "ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3", "ANSIBLE_FORKS=32",
		"ANSIBLE_TIMEOUT=120", "ANSIBLE_SSH_CONTROL_PATH_DIR="+a.sockets(),
		"ANSIBLE_SSH_ARGS=-F "+a.u.sshConfig+" "+curve25519+" -o ControlMaster=auto -o ControlPersist=10m")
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
func (a ansible) disconnect() {
	sockets, _ := filepath.Glob(filepath.Join(a.sockets(), "*"))
	for _, socket := range sockets {
		_ = exec.Command("ssh", "-F", "none", "-S", socket, "-O", "exit", "any").Run()
	}
}
