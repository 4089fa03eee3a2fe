package e2e

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"jobmon/controller/logtext"
	"jobmon/internal/lab/windows"
	"jobmon/marker"
)

func putScript(t *testing.T, target *Target, name, content string) (path string) {
	t.Helper()
	target.Put(t, target.Path(name), content)
	return target.Path(name)
}

func inUTF16(text string) string { return string(marker.UTF16([]byte(text))) }

func TestWindowsArgumentsArriveIntact(t *testing.T) {
	t.Parallel()
	target, user := overWinRM(t, SharedWindows(t))
	safe := []string{"a b", "", "x&y|z", "<()>", "/?", "!PATH!", "a,b;c=d", "é 日本", "$HOME `x` 'y'"}
	hard := append([]string{`say "hi"`, "%PATH%", "^", "two\nlines", `C:\a b\`, `\"`}, safe...)
	batch := "@" + target.Puppet + " args %*\r\n"
	script := "\ufeff" + `$args | % { [Console]::Write([BitConverter]::ToString([Text.Encoding]::UTF8.GetBytes($_)).Replace('-', '').ToLower() + [char]10) }`
	for _, c := range []struct{ command, args []string }{
		{target.Job("args"), hard},
		{[]string{putScript(t, target, "my args.cmd", batch)}, safe},
		{[]string{putScript(t, target, "ARGS.BAT", batch)}, safe},
		{[]string{putScript(t, target, "my args.ps1", script)}, hard},
	} {
		var want string
		for _, arg := range c.args {
			want += fmt.Sprintf("%x\n", arg)
		}
		wantPrinted(t, user, target, user.Launch(target, slices.Concat(c.command, c.args), "--wait"), want)
	}
	wantPrinted(t, user, target, user.Launch(target, []string{"cmd", "/c", `echo "a  b"&& echo c`}, "--wait"), "\"a  b\"\r\nc\r\n")

	msiexec := target.Path("msiexec.exe")
	check(t, target.Wine.Build("./internal/e2e/testdata/commandline", msiexec))
	job := user.Launch(target, []string{msiexec, "/i", `C:\my app.msi`, `DIR=C:\a b`, `SAY=a"b`, "NONE="}, "--wait")
	wantPrinted(t, user, target, job, `"`+msiexec+`" /i "C:\my app.msi" DIR="C:\a b" SAY="a""b" NONE=""`)
}

func TestWindowsRefusesWhatCannotRunIntact(t *testing.T) {
	t.Parallel()
	target, user := overWinRM(t, SharedWindows(t))
	batch := putScript(t, target, "x.cmd", "@echo %1\r\n")
	for _, c := range []struct {
		command []string
		says    string
	}{
		{[]string{batch, "%PATH%"}, "cannot reach a batch file intact"},
		{[]string{batch, `a" & "b`}, "cannot reach a batch file intact"},
		{[]string{batch, "a^b"}, "cannot reach a batch file intact"},
		{[]string{batch, "a\nb"}, "cannot reach a batch file intact"},
		{[]string{batch, strings.Repeat("x", 8200)}, "cmd.exe takes 8191"},
		{target.Job("args", "\xff"), "not UTF-8"},
		{[]string{putScript(t, target, "app.msi", "")}, "msiexec /i"},
		{[]string{".install.ps1"}, "write ./install.ps1"},
		{[]string{"echo", "hello"}, "cmd /c"},
	} {
		user.TryLaunch(target, c.command).Refused(c.says)
	}
	user.TryLaunch(target, []string{batch}, "--dir", `\\?\C:\users`).Refused("cmd.exe cannot start in")
}

func TestWindowsExitCodesKeepAllBits(t *testing.T) {
	t.Parallel()
	target, user := overWinRM(t, SharedWindows(t))
	user.WriteFile("install.ps1", "exit 3010\r\n")
	for _, c := range []struct {
		command []string
		code    uint32
		verdict string
	}{
		{target.Job("exit", "3221225477"), 0xC0000005, "FAILED exit"},
		{target.Job("exit", "256"), 256, "FAILED exit"},
		{target.Job("exit", "259"), 259, "FAILED exit"}, // STILL_ACTIVE
		{target.Job("exit", "1641"), 1641, "DONE"},
		{[]string{putScript(t, target, "x.cmd", "@exit /b 1603\r\n")}, 1603, "FAILED exit"},
		{[]string{putScript(t, target, "block.cmd", "@(\r\nexit /b 7\r\necho on\r\n)\r\n")}, 7, "FAILED exit"},
		{[]string{putScript(t, target, "x.ps1", "exit -2147024891\r\n")}, 0x80070005, "FAILED exit"},
		{[]string{`.\install.ps1`}, 3010, "DONE"},
	} {
		got := user.Wait(target, user.Launch(target, c.command), c.verdict)
		if *got.ExitCode != c.code || strings.Contains(string(got.Next), "reboot") != (c.verdict == "DONE") {
			t.Errorf("%q ended with exit %d and next=%s", c.command, *got.ExitCode, got.Next)
		}
	}
}

func TestWindowsProbesGoThroughPowerShell(t *testing.T) {
	t.Parallel()
	target, user := overWinRM(t, SharedWindows(t))
	for _, c := range []struct{ line, verdict, summary string }{
		{`Write-Output "it's ‘so’".Length # of text`, "DONE", "9"},
		{fmt.Sprintf("%s hex %x", target.Puppet, inUTF16("上海\r\n")), "DONE", "上海"},
		{target.Puppet + " hex 6361668221", "DONE", "café!"},
		{target.Puppet + " exit 1603", "FAILED verify", "exit 1603"},
		{`Test-Path C:\absent`, "FAILED verify", "False"},
		{`throw 'not yet'`, "FAILED verify", "exit 1: not yet"},
		{"no-such-command", "UNKNOWN verify", "is not recognized"},
	} {
		job := user.Launch(target, target.Job(), "--verify", "cmd:"+c.line, "--verify-timeout", "1ms")
		if got := user.Wait(target, job, c.verdict).Verify[0]; !strings.Contains(string(got.Summary), c.summary) {
			t.Errorf("%s gave %+v", c.line, got)
		}
	}
}

func TestWindowsOutputInEveryEncoding(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ locale, oem, text string }{
		{"fr_FR.UTF-8", "r\x82ussi \x85 No\x89l", "réussi à Noël"},
		{"ja_JP.UTF-8", "\x95\x5c\x8e\xa6\x82\xb5\x82\xdc\x82\xb7", "表示します"},
	} {
		t.Run(c.locale, func(t *testing.T) {
			t.Parallel()
			target, user := overWinRM(t, windows.New(t, func(s *windows.Settings) { s.Locale = c.locale }))
			writes := []string{
				c.oem + "\r\n", "été 完了\r\n", inUTF16("\ufeffmarked\r\n"), inUTF16("以上です\r\n上海\r\n"), "plain\n",
				inUTF16("::jobmon phase 上\r\n"), "::jobmon output oem=" + c.oem + "\r\n", inUTF16("17/42\r\n"),
				inUTF16("key hunter2\r\n"), "", inUTF16("::jobmon error 失敗\r\n"),
			}
			var steps []string
			for _, write := range writes {
				steps = append(steps, "hex", hex.EncodeToString([]byte(write)))
			}
			job := user.With("KEY=hunter2").Launch(target, target.Job(steps...), "--secret-env", "KEY=env:KEY", "--progress-regex", `\d+/\d+$`)
			got := user.Wait(target, job, "FAILED error-marker")
			if got.Phase != "上" || got.Progress != "17/42" || got.Outputs["oem"] != c.text {
				t.Errorf("the job's lines were read as %+v", got)
			}
			logs := user.Run("logs", target.Host, job).OK().Stdout
			for _, want := range []string{c.text, "été 完了", "marked", "以上です", "上海", "plain", "key ***", "::jobmon error 失敗"} {
				if !strings.Contains(logs, "out| "+want+"\n") || !slices.ContainsFunc(got.Tail, func(line logtext.Line) bool { return line.Text == want }) {
					t.Errorf("no line %q in both %s and %v", want, logs, got.Tail)
				}
			}
			wantPrinted(t, user, target, job, strings.Replace(strings.Join(writes, ""), inUTF16("hunter2"), inUTF16("***"), 1))
		})
	}
}
