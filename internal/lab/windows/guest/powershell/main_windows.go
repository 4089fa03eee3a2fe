// Command powershell stands in for powershell.exe by handing its command line to PowerShell 7.
package main

import (
	"os"
	"strings"
	"syscall"

	"jobmon/internal/lab/windows/guest"

	"golang.org/x/sys/windows"
)

func main() {
	line := windows.UTF16PtrToString(windows.GetCommandLine())
	process, err := os.StartProcess(guest.Pwsh, nil, &os.ProcAttr{
		Env:   append(os.Environ(), "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off", "DOTNET_EnableDiagnostics=0", "TERM=dumb"),
		Files: []*os.File{os.Stdin, os.Stdout, os.Stderr},
		Sys:   &syscall.SysProcAttr{CmdLine: `"` + guest.Pwsh + `"` + arguments(line), CreationFlags: consoleFlag()},
	})
	if err != nil {
		panic(err)
	}
	state, err := process.Wait()
	if err != nil {
		panic(err)
	}
	os.Exit(state.ExitCode())
}

// arguments returns what follows the program's name, untouched.
func arguments(line string) string {
	quoted := false
	for i, r := range line {
		if r == '"' {
			quoted = !quoted
		} else if !quoted && strings.ContainsRune(" \t", r) {
			return line[i:]
		}
	}
	return ""
}

// consoleFlag gives PowerShell a console if there is none to inherit. Without one it runs nothing and exits 0.
func consoleFlag() uint32 {
	if page, _ := windows.GetConsoleCP(); page == 0 {
		return windows.CREATE_NO_WINDOW
	}
	return 0
}
