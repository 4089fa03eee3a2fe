// Package bundle supplies the agent for each kind of host: from inside the
// binary after "make build", or else built from source on first need.
package bundle

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"jobmon"
)

// A Platform is a kind of host, in Go's terms.
type Platform struct{ OS, Arch string }

// Platforms lists those that have an agent.
var Platforms = []Platform{
	{"linux", "amd64"}, {"linux", "arm64"},
	{"darwin", "amd64"}, {"darwin", "arm64"},
	{"windows", "amd64"}, {"windows", "arm64"},
}

// FileName is the name of the platform's compressed agent of this Version.
func (p Platform) FileName() string { return fmt.Sprintf("%s-%s-%s.gz", Version(), p.OS, p.Arch) }

// version is set by "make", to save each command the hashing.
var version string

// Version identifies the agent by a hash of its source.
var Version = sync.OnceValue(func() string {
	if version != "" {
		return version
	}
	hash := sha256.New()
	_ = eachSourceFile(func(path string, content []byte) error {
		fmt.Fprintf(hash, "%s %d\n", path, len(content))
		_, err := hash.Write(content)
		return err
	})
	return hex.EncodeToString(hash.Sum(nil)[:6])
})

func eachSourceFile(visit func(path string, content []byte) error) error {
	return fs.WalkDir(jobmon.AgentSource, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.go") {
			return err
		}
		content, err := jobmon.AgentSource.ReadFile(path)
		if err != nil {
			return err
		}
		return visit(path, content)
	})
}

// An Agent is the program for one platform.
type Agent struct {
	Program []byte
	Gzipped []byte
	SHA256  string
}

var loaded struct {
	sync.Mutex
	agents map[Platform]*Agent
}

// Load returns the agent for a platform. It calls building first if that will
// take a while.
func Load(ctx context.Context, platform Platform, building func()) (*Agent, error) {
	if !slices.Contains(Platforms, platform) {
		return nil, fmt.Errorf("jobmon has no agent for %s on %s; it has Linux, macOS and Windows on amd64 and arm64", platform.OS, platform.Arch)
	}
	loaded.Lock()
	defer loaded.Unlock()
	if agent := loaded.agents[platform]; agent != nil {
		return agent, nil
	}

	agent, err := unpack(packed.ReadFile("agents/" + platform.FileName()))
	if err != nil {
		if agent, err = fromCache(ctx, platform, building); err != nil {
			return nil, err
		}
	}
	if loaded.agents == nil {
		loaded.agents = map[Platform]*Agent{}
	}
	loaded.agents[platform] = agent
	return agent, nil
}

// unpack takes the results of reading a compressed agent.
func unpack(gzipped []byte, err error) (*Agent, error) {
	if err != nil {
		return nil, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(gzipped))
	if err != nil {
		return nil, err
	}
	program := bytes.NewBuffer(make([]byte, 0, 3*len(gzipped)))
	if _, err := io.Copy(program, reader); err != nil {
		return nil, err
	}
	sum := sha256.Sum256(program.Bytes())
	return &Agent{Program: program.Bytes(), Gzipped: gzipped, SHA256: hex.EncodeToString(sum[:])}, nil
}
