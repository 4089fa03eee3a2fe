//go:build linux

package chaos

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"jobmon/internal/atomicfile"
	"jobmon/internal/bundle"
	"jobmon/internal/e2e"
	"jobmon/internal/lab"
)

// jumpingClock is added to package time. An agent's clock is set every 2 s, by up to ten years, and
// a controller's every 3 s, by less than a monitor's deadlines. The monotonic clock is left alone, as when a clock is set.
const jumpingClock = `
var isController string

func offset(second int64) int64 {
	const hour, day = 3600, 24 * 3600
	if isController != "" {
		return [...]int64{hour, 0, -hour, 600, -45}[second/3%5]
	}
	return [...]int64{0, 400 * day, -day, hour, -3650 * day}[second/2%5]
}
`

// setClocksJumping gives the user a jobmon, and agents, whose wall clocks jump. The machine's own is not touched.
func setClocksJumping(t testing.TB, user *e2e.User) {
	dir, err := buildWithJumpingClocks()
	check(t, err)
	user.Program = filepath.Join(dir, "jobmon-jumping")
	user.Env = append(user.Env, "XDG_CACHE_HOME="+dir)
}

// buildWithJumpingClocks returns a directory that holds the program, and serves it as the cache of agents.
var buildWithJumpingClocks = sync.OnceValues(func() (string, error) {
	ordinary, err := e2e.Binary()
	if err != nil {
		return "", err
	}
	dir := filepath.Dir(filepath.Dir(ordinary)) // so that it is removed with the other programs
	overlay, err := writeOverlay(dir)
	if err != nil {
		return "", err
	}
	repository, err := lab.RepoDir()
	if err != nil {
		return "", err
	}
	build := func(platform bundle.Platform, output, ldflags, pkg string) error {
		cmd := exec.Command("go", "build", "-C", repository, "-buildvcs=false", "-overlay", overlay, "-ldflags=-s -w "+ldflags, "-o", output, pkg)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Arch)
		if said, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", cmd, err, said)
		}
		return nil
	}
	here := bundle.Platform{OS: "linux", Arch: runtime.GOARCH}
	for _, platform := range []bundle.Platform{here, {OS: "windows", Arch: "amd64"}} {
		agent := filepath.Join(dir, "agent-jumping-"+platform.OS)
		if err := build(platform, agent, "", "./cmd/jobmon-agent"); err != nil {
			return "", err
		}
		if err := saveAgent(agent, filepath.Join(dir, "jobmon", "agents", platform.FileName())); err != nil {
			return "", err
		}
	}
	return dir, build(here, filepath.Join(dir, "jobmon-jumping"), "-X time.isController=yes", "./cmd/jobmon")
})

func writeOverlay(dir string) (string, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return "", err
	}
	original := filepath.Join(strings.TrimSpace(string(root)), "src", "time", "time.go")
	source, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	const now = "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n"
	before, after, found := strings.Cut(string(source), now)
	if !found {
		return "", fmt.Errorf("time.Now in %s is not as expected", original)
	}
	changed, overlay := filepath.Join(dir, "time.go"), filepath.Join(dir, "overlay.json")
	mapping, err := json.Marshal(map[string]any{"Replace": map[string]string{original: changed}})
	return overlay, errors.Join(err, os.WriteFile(overlay, mapping, 0o600),
		os.WriteFile(changed, []byte(before+now+"\tsec += offset(sec)\n"+after+jumpingClock), 0o600))
}

func saveAgent(program, path string) error {
	content, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	var gzipped bytes.Buffer
	writer := gzip.NewWriter(&gzipped)
	_, err = writer.Write(content)
	return errors.Join(err, writer.Close(), atomicfile.Write(path, gzipped.Bytes()))
}
