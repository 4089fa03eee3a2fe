package readiness

import (
	"os/exec"
	"strconv"
)

// endWithChildren makes the program's children end when it is cut off. If that
// fails, the command's WaitDelay ends the program alone.
func endWithChildren(program *exec.Cmd) {
	program.Cancel = func() error {
		return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(program.Process.Pid)).Run()
	}
}
