package ssh

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// portIn resolves a host as a new process would.
func portIn(t *testing.T, config, cache string) int {
	t.Helper()
	_, port, err := must(New("web", Options{ConfigFile: config, CacheDir: cache})).Address(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return port
}

func needSystemSSH(t *testing.T) {
	if path, _ := exec.LookPath("ssh"); path != systemSSH {
		t.Skip("needs", systemSSH)
	}
}

func TestRememberedSettingsFollowEveryEdit(t *testing.T) {
	needSystemSSH(t)
	t.Parallel()
	cache, parts := t.TempDir(), t.TempDir()
	nested := tempFile(t, "Host web\n  Port 1\n")
	config := tempFile(t, "include = "+parts+"/*.conf "+nested+"\r\n")
	kept := func() string { return filepath.Join(cache, must(os.ReadDir(cache))[0].Name()) }
	for _, step := range []struct {
		what string
		edit func()
		port int
	}{
		{"the first look", func() {}, 1},
		{"an edit of the same size", func() { write(t, nested, "Host web\n  Port 2\n") }, 2},
		{"a new file", func() { write(t, parts+"/a.conf", "Port 3\n") }, 3},
		{"a removed file", func() { _ = os.Remove(parts + "/a.conf") }, 2},
		{"a torn memory", func() { write(t, kept(), read(kept())[:70]) }, 2},
	} {
		step.edit()
		if got := portIn(t, config, cache); got != step.port {
			t.Errorf("after %s the port is %d, want %d", step.what, got, step.port)
		}
		written := must(os.Stat(kept())).ModTime()
		if got := portIn(t, config, cache); got != step.port || !must(os.Stat(kept())).ModTime().Equal(written) {
			t.Errorf("after %s, a second look gave port %d or ran ssh", step.what, got)
		}
	}
}

func TestSettingsThatDependOnMoreThanFilesAreNotRemembered(t *testing.T) {
	needSystemSSH(t)
	t.Parallel()
	for _, line := range []string{
		`MATCH host web !Exec "false"`, "CanonicalizeHostname no", "IdentityAgent ${HOME}/agent", `Include "/no such/file"`,
		"Include " + tempFile(t, "Match exec true\n"),
	} {
		cache := t.TempDir()
		if portIn(t, tempFile(t, line+"\n"), cache); len(must(os.ReadDir(cache))) > 0 {
			t.Errorf("the settings were kept after %q", line)
		}
	}
}
