package bundle

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"jobmon/internal/atomicfile"
)

// fromCache returns the agent that an earlier run built, or builds it.
func fromCache(ctx context.Context, platform Platform, building func()) (*Agent, error) {
	cache, cacheErr := os.UserCacheDir()
	path := filepath.Join(cache, "jobmon", "agents", platform.FileName())
	if cacheErr == nil {
		if agent, err := unpack(os.ReadFile(path)); err == nil {
			return agent, nil
		}
	}
	building()
	gzipped, err := Build(ctx, platform)
	if err == nil && cacheErr == nil {
		_ = atomicfile.Write(path, gzipped) // it can be built again
	}
	return unpack(gzipped, err)
}

// Build compiles the embedded source with the go command, and returns the
// agent compressed.
func Build(ctx context.Context, platform Platform) ([]byte, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return nil, fmt.Errorf(`this jobmon was built without agents, and needs the go command to build the one for %s/%s; "make build" gives a jobmon that does not`, platform.OS, platform.Arch)
	}
	dir, err := os.MkdirTemp("", "jobmon-agent")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	err = eachSourceFile(func(path string, content []byte) error {
		path = filepath.Join(dir, path)
		return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600))
	})
	if err != nil {
		return nil, err
	}
	// To stay under its size limit, the agent's functions are packed closer, and
	// in the largest agent not inlined. JSON's newer engine would add 0.5 MB.
	args := []string{"build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -funcalign=8", "-o", "program"}
	if platform.OS == "windows" {
		args = append(args, "-gcflags=all=-l", "-gcflags=runtime=", "-gcflags=internal/runtime/...=")
	}
	cmd := exec.CommandContext(ctx, "go", append(args, "./cmd/jobmon-agent")...)
	cmd.Dir = dir
	// The user's own build settings could make a program that the host cannot run.
	cmd.Env = append(os.Environ(), "GOOS="+platform.OS, "GOARCH="+platform.Arch, "CGO_ENABLED=0",
		"GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-mod=readonly", "GOWORK=off", "GOEXPERIMENT=nojsonv2")
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("cannot build the agent for %s/%s: %w: %s", platform.OS, platform.Arch, err, bytes.TrimSpace(output))
	}
	program, err := os.ReadFile(filepath.Join(dir, "program"))
	if err != nil {
		return nil, err
	}
	var gzipped bytes.Buffer
	writer := gzip.NewWriter(&gzipped)
	_, err = writer.Write(program)
	err = cmp.Or(err, writer.Close())
	return gzipped.Bytes(), err
}
