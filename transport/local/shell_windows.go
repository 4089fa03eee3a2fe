package local

import (
	"context"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// shell prepares a command with a hidden console of its own, which Ctrl-C does
// not reach. The command line is written whole, because cmd.exe does not follow
// the quoting rules that os/exec applies.
func shell(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "cmd.exe")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		CmdLine:       `cmd.exe /d /s /c "` + command + `"`,
		CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW,
	}
	return cmd
}

func exitCode(state *os.ProcessState) uint32 { return uint32(state.ExitCode()) }
