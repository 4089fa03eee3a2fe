package link

import (
	"bufio"
	"context"
	_ "embed" // for the installer
	"encoding/base64"
	"fmt"
	"io"
	"strings"

	"jobmon/internal/bundle"
	"jobmon/marker"
	"jobmon/transport"
)

// windowsShell reaches a Windows host whose login shell is cmd.exe or
// PowerShell. No text of the user's or the host's is in its commands.
type windowsShell struct{}

// windowsAgent is the agent's path below LOCALAPPDATA.
func windowsAgent() string { return `jobmon\bin\jobmon-agent-` + bundle.Version() + `.exe` }

// serveCommand has a half for each shell, and starts no other. PowerShell runs
// what precedes "#" and takes the rest for a comment; cmd.exe echoes that half
// to nowhere and runs what follows "&".
func (windowsShell) serveCommand() string {
	return fmt.Sprintf(`echo . ; . $env:LOCALAPPDATA\%[1]s serve # >nul & "%%LOCALAPPDATA%%\%[1]s" serve`, windowsAgent())
}

//go:embed install.ps1
var installScript string

// installCommand encodes the script, so that neither shell reads anything into it.
func installCommand() string {
	var script []byte
	for line := range strings.Lines(installScript) {
		if line = strings.TrimLeft(line, "\t"); !strings.HasPrefix(line, "#") {
			script = append(script, strings.ReplaceAll(line, "AGENT", windowsAgent())...)
		}
	}
	return "powershell.exe -NoProfile -NonInteractive -InputFormat None -EncodedCommand " + base64.StdEncoding.EncodeToString(marker.UTF16(script))
}

// install holds a dialogue with one command, because PowerShell is slow to start.
func (windowsShell) install(ctx context.Context, conn transport.Conn, notify func(string)) error {
	process, err := conn.Start(ctx, installCommand())
	if err != nil {
		return err
	}
	defer process.Close()
	defer context.AfterFunc(ctx, func() { process.Close() })()

	spoke := false
	for output := bufio.NewScanner(io.LimitReader(process, 1<<20)); output.Scan(); {
		report, isReport := strings.CutPrefix(output.Text(), reportPrefix)
		if !isReport {
			continue
		}
		spoke = true
		switch kind, rest, _ := strings.Cut(report, " "); kind {
		case "platform":
			arch, have, _ := strings.Cut(strings.ToLower(rest), " ")
			agent, err := loadAgent(ctx, bundle.Platform{OS: "windows", Arch: arch}, notify)
			if err != nil {
				return err
			}
			go sendAgent(process, agent, have)
		case "installed":
			return nil
		case "restricted":
			return marker.Refusef("cannot install the agent: PowerShell is in the mode %s", complaint(rest)).
				WithHint("the host's application control policy must allow scripts and jobmon's unsigned agent")
		case "failed":
			cause, _ := base64.StdEncoding.DecodeString(rest)
			return marker.Refusef("cannot install the agent: %s", complaint(string(cause)))
		}
	}
	_, _ = io.Copy(io.Discard, process)
	exit, err := process.Wait()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return err
	case !spoke:
		return fmt.Errorf("%w (exit %d): %s", errOtherShell, exit.Code, complaint(exit.Stderr))
	}
	return unreachable(fmt.Errorf("the agent's installation was cut short (exit %d): %s", exit.Code, complaint(exit.Stderr)))
}

// sendAgent sends the hash, then the agent unless the host has it. If a write
// fails, the reader learns why.
func sendAgent(process transport.Process, agent *bundle.Agent, have string) {
	input := []byte(agent.SHA256)
	if have != agent.SHA256 {
		input = append(input, agent.Gzipped...)
	}
	if _, err := process.Write(input); err == nil {
		_ = process.CloseWrite()
	}
}
