package main

import (
	_ "embed"
	"fmt"
	"os"
	"strings"
	"time"

	"jobmon/internal/lab"
	"jobmon/internal/lab/windows"
)

func init() { register(group{name: "winrm", order: 40, run: benchWinRM}) }

//go:embed tail.py
var pywinrmTail string

func benchWinRM(b *bench) {
	machine, u := windows.New(b), b.user()
	u.env = append(u.env, "JOBMON_PASSWORD="+machine.Password)
	host := fmt.Sprintf("winrm://%s@127.0.0.1:%d", machine.User, machine.HTTPPort)
	b.check(os.WriteFile(machine.Path(`C:\tail.log`), []byte(strings.Repeat("line\r\n", 99)+"last\r\n"), 0o644))
	peer := func() time.Duration {
		output, err := machine.Python(pywinrmTail).CombinedOutput()
		if err != nil {
			b.Fatalf("pywinrm: %v\n%s", err, output)
		}
		lines := strings.Fields(string(output))
		took, err := time.ParseDuration(lines[len(lines)-1])
		b.check(err)
		return took
	}
	peer() // PowerShell's first start is slow for anyone

	first := race(3, func() time.Duration {
		agents := machine.Path(windows.Home + `\AppData\Local\jobmon\bin`)
		b.check(os.RemoveAll(agents))
		took := u.launcher(host, "cmd", "/c", "exit 0").time()
		u.jobmon("wait", host).done().run()
		if !exists(agents) {
			b.Fatal("the agent is not in " + agents)
		}
		return took
	})
	id := u.launch(host, "powershell", "-NoProfile", "-Command", "'idle'; Start-Sleep 3600")
	lab.Eventually(b, "the job to start", func() bool { return strings.Contains(u.jobmon("logs", host, id).run(), "| idle") })
	times := race(7, u.jobmon("status", host, id).working().time, peer)
	b.faster("`status` over WinRM", times[0], "pywinrm, `Get-Content -Tail 15`", times[1], 2)
	b.within("First `launch` over WinRM, upload included", first[0], 5*time.Second)
}
