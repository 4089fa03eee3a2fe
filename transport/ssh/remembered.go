package ssh

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// Only of the system's own ssh is it known which files it reads.
const (
	systemSSH       = "/usr/bin/ssh"
	systemConfigDir = "/etc/ssh"
	// maxIncludes is OpenSSH's limit on the nesting of Include.
	maxIncludes = 16
)

// remembering runs "ssh -G", unless its output from the same files is on disk:
// that program takes longer than a login's own work.
func (e *endpoint) remembering(cmd *exec.Cmd) (string, error) {
	sources := e.sources(cmd)
	if sources == "" {
		return output(cmd)
	}
	path := filepath.Join(e.options.CacheDir, digest(cmd.Args...)[:32])
	stored, _ := os.ReadFile(path)
	// The seal covers the text too, so a file that is half written is passed over.
	if seal, text, _ := strings.Cut(string(stored), "\n"); seal == digest(sources, text) {
		return text, nil
	}
	text, err := output(cmd)
	if err == nil && e.sources(cmd) == sources && os.MkdirAll(e.options.CacheDir, 0o700) == nil {
		_ = os.WriteFile(path, []byte(digest(sources, text)+"\n"+text), 0o600) // else ssh is asked again
	}
	return text, err
}

func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:", len(part))
		_, _ = io.WriteString(hash, part)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// sources is a digest of all that the command's output depends on, or "" if
// that may be more than files.
func (e *endpoint) sources(cmd *exec.Cmd) string {
	if e.options.CacheDir == "" || cmd.Path != systemSSH && cmd.Path != "/bin/ssh" {
		return ""
	}
	program, err := os.Stat(systemSSH)
	if err != nil {
		return ""
	}
	// Without an entry that Go can read, the home directory is a guess.
	if _, err := user.LookupId(account().Uid); err != nil {
		return ""
	}
	machine, _ := os.Hostname()
	seen := configFiles(slices.Concat(cmd.Args, []string{fmt.Sprint(program.Size(), program.ModTime().UnixNano(), *account(), machine)}))
	roots := []string{e.options.ConfigFile}
	switch e.options.ConfigFile {
	case "none":
		roots = nil
	case "":
		roots = []string{expandHome("~/.ssh/config"), filepath.Join(systemConfigDir, "ssh_config")}
		if _, err := os.Stat(roots[1]); err != nil {
			return "" // this system keeps it elsewhere
		}
	}
	if !seen.add(roots, maxIncludes) {
		return ""
	}
	return digest(seen...)
}

// configFiles collects the names and content of SSH config files.
type configFiles []string

// add takes in files and those that they include. It reports whether their
// meaning is fixed by their content.
func (c *configFiles) add(paths []string, depth int) bool {
	for _, path := range paths {
		info, err := os.Stat(path)
		if os.IsNotExist(err) {
			continue
		} else if err != nil || depth == 0 || !info.Mode().IsRegular() {
			return false
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return false
		}
		*c = append(*c, path, info.Mode().String(), string(content))
		for line := range strings.Lines(string(content)) {
			if included, fixed := includesOf(strings.TrimSpace(line)); !fixed || !c.add(included, depth-1) {
				return false
			}
		}
	}
	return true
}

// includesOf returns at least the files that a line includes, and whether the
// line means the same in any environment and on any network.
func includesOf(line string) (paths []string, fixed bool) {
	if line == "" || line[0] == '#' {
		return nil, true
	}
	lower := strings.ToLower(strings.ReplaceAll(line, `"`, ""))
	lower = strings.TrimLeft(lower, "= \t")
	switch {
	case strings.Contains(line, "${"), strings.HasPrefix(lower, "canonicalizehostname"):
		return nil, false
	case strings.HasPrefix(lower, "match"):
		return nil, !strings.Contains(lower, "exec") && !strings.Contains(lower, "localnetwork") && !strings.ContainsAny(line, `'\`)
	case !strings.HasPrefix(lower, "include"):
		return nil, true
	case strings.ContainsAny(line, `"'\%[{`) || line[0] == '=':
		return nil, false
	}
	for pattern := range strings.FieldsSeq(strings.TrimLeft(line[len("include"):], "= \t")) {
		// Here, and only here, ssh takes ~ from $HOME.
		if !filepath.IsAbs(pattern) && os.Getenv("HOME") != account().HomeDir {
			return nil, false
		}
		patterns := []string{expandHome(pattern)}
		if !filepath.IsAbs(patterns[0]) {
			patterns = []string{filepath.Join(expandHome("~/.ssh"), pattern), filepath.Join(systemConfigDir, pattern)}
		}
		for _, pattern := range patterns {
			matches, err := filepath.Glob(pattern)
			if err != nil {
				return nil, false
			}
			paths = append(paths, matches...)
		}
	}
	return paths, true
}
