package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"jobmon/agent/proc"
	"jobmon/marker"
)

// generated names the directories whose changes are no sign of work.
var generated = map[string]bool{".git": true, "node_modules": true, "_build": true, "deps": true}

// Repo measures a working tree, and changes nothing in it.
func Repo(ctx context.Context, path string, place Place) (repo marker.Repo) {
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, fmt.Errorf("no answer in %v", Timeout))
	defer cancel()
	path = place.Path(path)
	newest, err := abandonable(ctx, path, func() (time.Time, error) { return newestChange(ctx, path, generated) })
	if err != nil {
		return marker.Repo{Problem: err.Error()}
	}
	repo.Quiet = new(max(0, time.Since(newest)))
	git := func(args ...string) (string, error) {
		output, err := collect(ctx, append([]string{"git"}, args...), Place{Dir: path, Env: place.Env.With("GIT_OPTIONAL_LOCKS=0")})
		if err == nil && output.Exit != (proc.Exit{}) {
			err = errors.New(cmp.Or(lastLine(output.Stderr), output.Exit.String()))
		}
		return output.Stdout, err
	}
	changes, err := git("status", "--porcelain", "--untracked-files=all")
	if err == nil {
		repo.Dirty = new(strings.Count(changes, "\n"))
		var count string
		// With --ignore-missing, a repository with no commit yet counts 0.
		count, err = git("rev-list", "--count", "--ignore-missing", "HEAD", "--")
		if commits, parseErr := strconv.Atoi(strings.TrimSpace(count)); parseErr == nil {
			repo.Commits = &commits
		}
	}
	if err != nil {
		repo.Problem = err.Error()
	}
	return repo
}
