package windows_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"jobmon/internal/lab"
	"jobmon/internal/lab/windows"
	"jobmon/internal/lab/windows/wine"
)

func TestSSHCommands(t *testing.T) {
	t.Parallel()
	lab.Need(t, "ssh")
	h := own(t)
	ssh := func(command, input string) string {
		t.Helper()
		cmd := h.SSH.SSH(command)
		cmd.Stdin = strings.NewReader(input)
		out, err := wine.Output(cmd)
		check(t, err)
		return out
	}
	equal(t, "cmd.exe", ssh(`cd& "`+probe+`" args "a b" %OS%`, ""), windows.Home+"\r\n"+`["a b" "Windows_NT"]`)
	equal(t, "raw bytes", ssh(probe+" cat", "\x00\xff\n\x1a"), "\x00\xff\n\x1a")
	failing := h.SSH.SSH("exit 7")
	_ = failing.Run()
	equal(t, "exit code", failing.ProcessState.ExitCode(), 7)

	// The input holds the session open until both children run.
	session := h.SSH.SSH(probe + ` child hold C:\stays& ` + probe + ` breakaway hold C:\leaves& ` + probe + " cat")
	input, err := session.StdinPipe()
	check(t, err)
	check(t, session.Start())
	awaitFile(t, h, `C:\stays`)
	awaitFile(t, h, `C:\leaves`)
	input.Close()
	check(t, session.Wait())
	lab.Eventually(t, "the child to die", func() bool { return !held(t, h, `C:\stays`) })
	equal(t, "child that broke away alive", held(t, h, `C:\leaves`), true)

	h.Configure(func(s *windows.Settings) { s.SSH.PowerShellLogin = true })
	equal(t, "PowerShell", ssh(`Write-Output "a  $env:OS"`, ""), "a  Windows_NT\r\n")
}

func TestSFTPPaths(t *testing.T) {
	t.Parallel()
	lab.Need(t, "sftp")
	h := shared(t)
	local := filepath.Join(t.TempDir(), "f")
	check(t, os.WriteFile(local, []byte("content"), 0o600))
	sftp := exec.Command("sftp", "-F", h.SSH.Config, "-b", "-", h.SSH.Alias)
	sftp.Stdin = strings.NewReader("pwd\nmkdir up\nput " + local + " UP/a\nrename /c:/Users/administrator/up/a /C:/uploaded\n")
	out, err := wine.Output(sftp)
	check(t, err)
	equal(t, "home in "+out, strings.Contains(out, "directory: /C:/users/Administrator\n"), true)
	equal(t, "uploaded file", run(t, h, `cmd /c type C:\uploaded`).Stdout, "content")
}
