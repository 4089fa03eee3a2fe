package proc

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/windows"

	"jobmon/agent/host"
)

// notFound is cmd.exe's exit code for a command that does not exist.
const notFound = 9009

// endedByShutdown is DBG_TERMINATE_PROCESS, the exit code that the end of a session gives.
const endedByShutdown = 0x40010004

func powerShell() string { return host.SystemProgram(`WindowsPowerShell\v1.0\powershell.exe`) }

func powerShellWith(option, value string) []string {
	return []string{powerShell(), "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", option, value}
}

// doubleQuotes escapes each character that PowerShell takes for a single quote.
var doubleQuotes = strings.NewReplacer("'", "''", "\u2018", "\u2018\u2018", "\u2019", "\u2019\u2019", "\u201a", "\u201a\u201a", "\u201b", "\u201b\u201b")

// Shell returns the arguments that run a command line. By itself PowerShell
// would exit with 1 for every failure, a misspelt command included. The exit
// statement is avoided, as it loses a table that is still being laid out.
func Shell(line string) []string {
	complain := func(code int) string {
		return `{ [Console]::Error.WriteLine(($_.Exception.GetBaseException().Message -replace '\s+', ' ')); $Host.SetShouldExit(` + strconv.Itoa(code) + `) }`
	}
	return powerShellWith("-Command", `$ProgressPreference = 'SilentlyContinue'; $jobmonPassed = $true; try { `+
		`try { $jobmonLine = [ScriptBlock]::Create('`+doubleQuotes.Replace(line)+"\n\n"+`$jobmonPassed = $?') } catch `+complain(notFound)+`; `+
		`if ($jobmonLine) { . $jobmonLine }; `+
		`if (-not $jobmonPassed) { $Host.SetShouldExit($(if ($LASTEXITCODE) { $LASTEXITCODE } else { 1 })) } } `+
		`catch [Management.Automation.CommandNotFoundException], [Management.Automation.ApplicationFailedException] `+complain(notFound)+
		` catch `+complain(1))
}

// CouldNotStart reports whether a Shell command ended because its program
// could not be started, or was ended from outside.
func CouldNotStart(exit Exit) bool {
	return exit.Code == notFound || slices.Contains([]windows.NTStatus{
		windows.STATUS_DLL_NOT_FOUND, windows.STATUS_DLL_INIT_FAILED, windows.STATUS_DLL_INIT_FAILED_LOGOFF,
		windows.STATUS_INVALID_IMAGE_FORMAT, windows.STATUS_CONTROL_C_EXIT, endedByShutdown,
	}, windows.NTStatus(exit.Code))
}

// forWindowsPowerShell drops the module directories that a login through
// PowerShell 7 adds. They hide Windows PowerShell's own modules.
func forWindowsPowerShell(env Env) Env {
	all := filepath.SplitList(env.Get("PSModulePath"))
	kept := slices.DeleteFunc(slices.Clone(all), func(dir string) bool {
		dir = strings.ToLower(dir)
		return strings.Contains(dir, `\powershell\`) || strings.Contains(dir, `\microsoft.powershell_`)
	})
	if len(kept) == len(all) {
		return env
	}
	return env.With("PSModulePath=" + strings.Join(kept, ";"))
}
