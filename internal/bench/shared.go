package main

import (
	"os"
	"path/filepath"
	"syscall"
	"time"

	"jobmon/internal/lab"
)

func init() { register(group{name: "shared", order: 15, run: benchShared}) }

// benchShared times status over the daemon's connection, and ssh over a ControlMaster's.
func benchShared(b *bench) {
	u := b.user()
	_, server := u.server()
	proxy := lab.NewProxy(b, server.Addr())
	proxy.SetDelay(25 * time.Millisecond)
	daemon := u.jobmon("daemon").start()
	for i, route := range []struct {
		name   string
		access lab.Access
	}{{"on loopback", server.Access}, {"at a round trip of 50 ms", server.Via(b, proxy.Port)}} {
		host := u.know(route.access)
		id := u.launch(host, b.gate().job()...)
		lab.Eventually(b, "the daemon's connection", func() bool {
			sockets, _ := os.ReadDir(filepath.Join(u.home, "state", "lines"))
			return len(sockets) > i
		})
		control := "-oControlPath=" + filepath.Join(u.home, host)
		u.command("ssh", "-F", u.sshConfig, control, "-oControlMaster=yes", "-N", host).start()
		lab.Eventually(b, "the ControlMaster", func() bool { return exists(filepath.Join(u.home, host)) })
		u.ssh(host, writeLog, control).run()

		times := race(41, u.jobmon("status", host, id).working().time, u.ssh(host, tailLog, control).prints(logsEnd).time)
		b.faster("`status` over the daemon's connection, "+route.name, times[0], "`ssh host tail` over ControlMaster", times[1], 2)
	}
	b.check(daemon.cmd.Process.Signal(syscall.SIGTERM))
	_ = daemon.cmd.Wait()
}
