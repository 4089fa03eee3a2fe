// Package probe runs the probes that read a machine from the inside: commands,
// files and directories.
package probe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"jobmon/agent/capture"
	"jobmon/agent/proc"
	"jobmon/marker"
)

// Timeout is how long a probe may take.
const Timeout = 30 * time.Second

// Place is where a probe runs.
type Place struct {
	Dir string
	Env proc.Env
	// Secrets are masked in the reading.
	Secrets []string
}

// Run tries a probe once. It returns by Timeout, or soon after the context ends.
func Run(ctx context.Context, probe marker.Probe, place Place) marker.Reading {
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, fmt.Errorf("no answer in %v", Timeout))
	defer cancel()
	var reading marker.Reading
	switch probe.Kind {
	case "cmd":
		dir, leave := place.Enter()
		defer leave()
		place.Dir = dir
		reading = command(ctx, probe.Arg, place)
	case "local-cmd":
		reading = command(ctx, probe.Arg, place)
	case "file":
		reading = onDisk(ctx, place.Path(probe.Arg), file)
	case "dir":
		reading = onDisk(ctx, place.Path(probe.Arg), newestInTree)
	default:
		reading = unreadable(fmt.Errorf("the agent has no probe of kind %q", probe.Kind))
	}
	reading.Summary = marker.OneLine(capture.MaskText(reading.Summary, place.Secrets), 200)
	reading.Token = marker.ShortToken(capture.MaskText(reading.Token, place.Secrets))
	return reading
}

// Path makes a user's path absolute: relative to the directory, or after "~"
// to the home directory.
func (p Place) Path(path string) string {
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	if path != "" && os.IsPathSeparator(path[0]) { // on Windows, the top of the directory's drive
		return filepath.VolumeName(p.Dir) + filepath.Clean(path)
	}
	return filepath.Join(p.Dir, path)
}

// Enter returns the directory for a command. If the job has deleted its own, that
// is an empty one: in any other, a relative path would mean something else.
func (p Place) Enter() (dir string, leave func()) {
	if _, err := os.Stat(p.Dir); errors.Is(err, fs.ErrNotExist) {
		if dir, err := os.MkdirTemp("", "jobmon-"); err == nil {
			return dir, func() { _ = os.RemoveAll(dir) }
		}
	}
	return p.Dir, func() {}
}

func unreadable(err error) marker.Reading {
	return marker.Reading{Outcome: marker.Unreadable, Summary: err.Error()}
}

// hung holds the paths on which an earlier read outlasted its time. A read
// from a dead mount cannot be called off, so no second one is begun.
var hung sync.Map

// abandonable runs a read of the file system, and gives up on it when the context ends.
func abandonable[T any](ctx context.Context, path string, read func() (T, error)) (value T, err error) {
	if _, stuck := hung.Load(path); stuck {
		return value, fmt.Errorf("an earlier read of %s still hangs", path)
	}
	var got T
	var failure error
	done := make(chan struct{})
	go func() {
		defer close(done)
		got, failure = read()
	}()
	select {
	case <-done:
		return got, failure
	case <-ctx.Done():
		hung.Store(path, true)
		go func() {
			<-done
			hung.Delete(path)
		}()
		return value, context.Cause(ctx)
	}
}

func onDisk(ctx context.Context, path string, read func(context.Context, string) (marker.Reading, error)) marker.Reading {
	reading, err := abandonable(ctx, path, func() (marker.Reading, error) { return read(ctx, path) })
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return marker.Reading{Outcome: marker.No, Summary: path + " does not exist"}
	case err != nil:
		return unreadable(err)
	}
	return reading
}

func file(_ context.Context, path string) (marker.Reading, error) {
	info, err := os.Stat(path)
	if err != nil {
		return marker.Reading{}, err
	}
	size := fmt.Sprintf("%d bytes", info.Size())
	return marker.Reading{Outcome: marker.Pass, Summary: path + " has " + size, Token: size + " at " + timeToken(info.ModTime())}, nil
}

func newestInTree(ctx context.Context, path string) (marker.Reading, error) {
	newest, err := newestChange(ctx, path, nil)
	if err != nil {
		return marker.Reading{}, err
	}
	return marker.Reading{Outcome: marker.Pass, Summary: path + " last changed at " + timeToken(newest), Token: timeToken(newest)}, nil
}

func timeToken(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// newestChange returns the newest modification time in a tree, leaving out
// the directories with a name in skip. Entries that vanish or cannot be read
// are passed over; links are followed only at the top.
func newestChange(ctx context.Context, top string, skip map[string]bool) (newest time.Time, err error) {
	if top, err = filepath.EvalSymlinks(top); err != nil {
		return newest, err
	}
	err = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil && path == top {
			return err
		}
		if path != top && entry.IsDir() && skip[entry.Name()] {
			return filepath.SkipDir
		}
		// Not entry.Info: an NTFS listing shows old times for files that are still open.
		if info, err := os.Lstat(path); err == nil && info.ModTime().After(newest) {
			newest = info.ModTime()
		}
		return context.Cause(ctx)
	})
	return newest, err
}
