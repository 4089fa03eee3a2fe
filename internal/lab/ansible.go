package lab

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var ansibleInstall sync.Mutex

// AnsiblePrefix returns a directory whose bin holds Ansible's programs and a python3.
// It installs them in the lab's cache on first use.
func AnsiblePrefix(t testing.TB) string {
	t.Helper()
	ansibleInstall.Lock()
	defer ansibleInstall.Unlock()
	prefix := filepath.Join(CacheDir(), "ansible")
	if _, err := os.Stat(filepath.Join(prefix, "bin", "ansible")); err != nil {
		install := exec.Command(Program(t, "micromamba"), "create", "--yes", "--prefix", prefix, "--channel", "conda-forge", "ansible-core=2.20")
		log.Print(install)
		_, err := output(install)
		check(t, err)
	}
	return prefix
}

// AnsibleEnv tunes Ansible as its manual advises: pipelining, no facts, the host's interpreter named,
// and connections kept in the directory sockets. Its ssh gets sshArgs.
func AnsibleEnv(python, sockets, sshArgs string) []string {
	return []string{
		"ANSIBLE_PIPELINING=true", "ANSIBLE_GATHERING=explicit", "ANSIBLE_PYTHON_INTERPRETER=" + python,
		"ANSIBLE_SSH_CONTROL_PATH_DIR=" + sockets, "ANSIBLE_SSH_ARGS=" + sshArgs + " -o ControlMaster=auto -o ControlPersist=10m",
	}
}

// CloseKeptConnections ends the ssh masters whose sockets are in a directory.
func CloseKeptConnections(sockets string) {
	paths, _ := filepath.Glob(filepath.Join(sockets, "*"))
	for _, socket := range paths {
		_ = exec.Command("ssh", "-F", "none", "-S", socket, "-O", "exit", "any").Run()
	}
}
