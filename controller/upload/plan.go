// Package upload reads the files that go to a host with a job.
package upload

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"jobmon/marker"
)

// maxEntries is far more than a job's files need; an archive is the way past it.
const maxEntries = 200_000

// A Plan is what would be uploaded.
type Plan struct {
	// Names are the top-level names that the user asked for.
	Names []string
	// Script is set if the command is among the files. With no Names it is
	// uploaded only if the host lacks it.
	Script *marker.Script

	entries []entry
	sources map[marker.Exact]string
	total   int64
}

type entry struct {
	marker.Piece
	source string
	info   fs.FileInfo
	// sum is the hash of what was sent.
	sum string
}

// NewPlan lists the files and directories at the paths, which start from dir.
// Each goes under its last name; a path that ends in "." gives its content.
// The command is the job's first word, or "" if it cannot mean a file here.
func NewPlan(dir string, paths []string, command string) (*Plan, error) {
	p := &Plan{sources: map[marker.Exact]string{}}
	for _, given := range paths {
		source := given
		if !filepath.IsAbs(source) {
			source = filepath.Join(dir, given)
		}
		name := filepath.Base(source)
		if filepath.Base(given) == "." {
			name = "."
		}
		if given == "" {
			return nil, errors.New("--upload: the path is empty")
		} else if err := p.addTree(source, name); err != nil {
			return nil, fmt.Errorf("--upload: %w", err)
		}
		p.Names = append(p.Names, name)
	}
	return p, p.findScript(dir, command)
}

// addTree follows a link only at the top.
func (p *Plan) addTree(top, name string) error {
	top, err := filepath.EvalSymlinks(top)
	if err != nil {
		return err
	}
	return filepath.WalkDir(top, func(source string, found fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := found.Info()
		if err != nil {
			return err
		}
		relative, err := filepath.Rel(top, source)
		if target := path.Join(name, filepath.ToSlash(relative)); err == nil && target != "." {
			return p.add(source, target, info)
		}
		return err
	})
}

func (p *Plan) add(source, target string, info fs.FileInfo) error {
	piece := marker.Piece{Path: marker.Exact(target), IsDir: info.IsDir(), Mode: info.Mode().Perm(), ModTime: info.ModTime()}
	if runtime.GOOS == "windows" {
		piece.Mode = 0o755 // Windows has no bit that says what may run
	}
	switch other, taken := p.sources[piece.Path]; {
	case other == source:
		return nil
	case taken:
		return fmt.Errorf("%s and %s would both be uploaded as %s", other, source, target)
	case len(p.entries) == maxEntries:
		return fmt.Errorf("more than %d files; upload an archive", maxEntries)
	case info.Mode()&fs.ModeSymlink != 0:
		link, err := os.Readlink(source)
		if err != nil {
			return err
		}
		piece.Link = marker.Exact(filepath.ToSlash(link))
	case info.Mode().IsRegular():
		p.total += info.Size()
	case !info.IsDir():
		return fmt.Errorf("%s is not a file, a directory or a symbolic link", source)
	}
	p.sources[piece.Path] = source
	p.entries = append(p.entries, entry{Piece: piece, source: source, info: info})
	return nil
}

// findScript looks for a command that is a relative path to a file of this machine.
func (p *Plan) findScript(dir, command string) error {
	// A command for Windows may be written with backslashes on any machine.
	relative := strings.ReplaceAll(command, `\`, "/")
	if !strings.Contains(relative, "/") || path.IsAbs(relative) || strings.Contains(relative, ":") {
		return nil
	}
	source := filepath.Join(dir, filepath.FromSlash(relative))
	info, err := os.Stat(source)
	if err != nil || !info.Mode().IsRegular() {
		return nil //nolint:nilerr // then the command is the host's to find
	}
	target := path.Clean(relative)
	if len(p.Names) > 0 {
		if _, there := p.sources[marker.Exact(target)]; there {
			return nil
		}
		for _, e := range p.entries {
			if os.SameFile(e.info, info) {
				p.Script = &marker.Script{Path: e.Path}
			}
		}
		return nil
	}
	if !fs.ValidPath(target) {
		target = path.Base(target)
	}
	sum, err := marker.HashFile(source)
	if err != nil {
		return err
	}
	p.Script = &marker.Script{Path: marker.Exact(target), SHA256: sum}
	for i, b := range []byte(target) {
		if b == '/' {
			p.entries = append(p.entries, entry{Path: marker.Exact(target[:i]), IsDir: true, Mode: 0o755})
		}
	}
	return p.add(source, target, info)
}
