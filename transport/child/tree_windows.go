package child

import (
	"os/exec"
	"strconv"
)

// EndAsTree makes the end of the command's context kill its children too.
func EndAsTree(cmd *exec.Cmd) {
	cmd.Cancel = func() error {
		_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run()
		return cmd.Process.Kill()
	}
}
