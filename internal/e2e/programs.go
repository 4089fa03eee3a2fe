// Package e2e drives the real jobmon binary against real hosts. A [User] runs it, a [Target] is a host
// of any OS and transport, and the job is the program in ./puppet, whose comment lists what it can do.
//
//	target := e2e.OpenSSH(t, lab.SSHOptions{})
//	user, gate := e2e.NewUser(t, target), target.NewPath()
//	job := user.Launch(target, target.Job("print", "hello", "await", gate))
//	user.Run("status", target.Host, job).Want("WORKING")
//	target.Touch(t, gate)
//	user.Run("wait", target.Host, job, "--json").Want("DONE")
package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"jobmon/internal/bundle"
	"jobmon/internal/lab"
)

var (
	thisPlatform = bundle.Platform{OS: runtime.GOOS, Arch: runtime.GOARCH}

	programDir = sync.OnceValues(func() (string, error) { return os.MkdirTemp("", "jobmon-e2e") })
	// programs maps a file name to the function that builds it once.
	programs sync.Map
)

// Main is the TestMain of a package that uses this one.
func Main(m *testing.M) {
	defer RemovePrograms()
	// Most tests wait on a host, so more run at once than there may be cores. A flag that is given wins.
	_ = flag.Set("test.parallel", "8")
	m.Run()
}

// RemovePrograms deletes what Binary and Puppet built.
func RemovePrograms() {
	if dir, err := programDir(); err == nil {
		os.RemoveAll(dir)
	}
}

// Binary builds jobmon once, with the race detector if this program has it, and returns its path.
func Binary() (string, error) {
	return build("jobmon", thisPlatform, nil, raceFlag, "./cmd/jobmon")
}

// Puppet builds the puppet once for a platform, and returns its path. It also puts that platform's
// agent in the user's cache, so that no test's jobmon stops to build it.
func Puppet(platform bundle.Platform) (string, error) {
	if _, err := bundle.Load(context.Background(), platform, func() {}); err != nil {
		return "", err
	}
	env := []string{"CGO_ENABLED=0", "GOOS=" + platform.OS, "GOARCH=" + platform.Arch}
	return build("puppet", platform, env, "-trimpath", "-ldflags=-s -w", "./internal/e2e/puppet")
}

func build(name string, platform bundle.Platform, env []string, args ...string) (string, error) {
	name = filepath.Join(platform.OS+"-"+platform.Arch, name)
	if platform.OS == "windows" {
		name += ".exe"
	}
	once, _ := programs.LoadOrStore(name, sync.OnceValues(func() (path string, err error) {
		if path, err = programDir(); err != nil {
			return "", err
		}
		path = filepath.Join(path, name)
		cmd := exec.Command("go", append([]string{"build", "-buildvcs=false", "-o", path}, args...)...)
		cmd.Env = append(os.Environ(), env...)
		if cmd.Dir, err = lab.RepoDir(); err != nil {
			return "", err
		}
		if output, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
		return path, nil
	}))
	return once.(func() (string, error))()
}

// Environment is what jobmon needs of this program's environment under another HOME: the PATH,
// the cache of agents, and the Go settings with which it builds one.
var Environment = sync.OnceValues(func() ([]string, error) {
	output, err := exec.Command("go", "env", "-json", "GOCACHE", "GOPATH", "GOMODCACHE", "GOENV", "GOPROXY", "GOSUMDB", "GOTOOLCHAIN").Output()
	if err != nil {
		return nil, fmt.Errorf("go env: %w", err)
	}
	var settings map[string]string
	if err := json.Unmarshal(output, &settings); err != nil {
		return nil, err
	}
	cache, err := os.UserCacheDir()
	env := []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + os.TempDir(), "XDG_CACHE_HOME=" + cache}
	for name, value := range settings {
		env = append(env, name+"="+value)
	}
	return env, err
})

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tempDir lasts until the test ends. Unlike t.TempDir, its path is short enough for sockets,
// and a process that is still on its way out fails no test.
func tempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "e2e")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// writeProgram keeps this process from forking meanwhile: a child that held the file open for writing
// would make it "busy" for whoever runs it.
func writeProgram(path string, content []byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, content, 0o755)
}
