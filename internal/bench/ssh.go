package main

import (
	"fmt"
	"strings"

	"jobmon/internal/lab"
)

func init() { register(group{name: "ssh", order: 10, run: benchSSH}) }

func benchSSH(b *bench) {
	b.part("systemd", func(b *bench) {
		host := lab.Systemd(b, lab.SystemdOptions{})
		lingering := host.AddUser(b, lab.UserOptions{})
		host.Run(b, `loginctl enable-linger "$1"; systemctl start "user@$(id -u "$1")"`, lingering.User)
		idle := []string{"sleep", "3600"}
		raceSSH(b, "root", "systemd-system", host.Access, idle)
		raceSSH(b, "plain user", "setsid", host.AddUser(b, lab.UserOptions{}), idle)
		raceSSH(b, "lingering user", "systemd-user", lingering, idle)
	})
	b.part("sshd", func(b *bench) {
		server := lab.OpenSSH(b, lab.SSHOptions{Config: []string{"LogLevel VERBOSE"}})
		job := b.gate().job()
		raceSSH(b, "bare sshd", "setsid", server.Access, job)
		u := b.user()
		host := u.know(server.Access)
		countChannels(b, server, "launch", u.launcher(host, job...))
		countChannels(b, server, "status", u.jobmon("status", host).working())
	})
}

func nohup(line string) string { return "nohup " + line + " >job.log 2>&1 </dev/null & echo $!" }

const (
	writeLog = "seq 100 >tail.log"
	tailLog  = "tail -n 15 tail.log"
	logsEnd  = `^100$`
)

// raceSSH times launch and status on a new connection, with the agent in place.
func raceSSH(b *bench, who, detach string, access lab.Access, job []string) {
	u := b.user()
	host := u.know(access)
	id := u.launch(host, job...)
	u.jobmon("status", host, id, "--json").exits(3).prints(`"detach":"` + detach + `"`).run()
	u.ssh(host, writeLog).run()

	against := func(verb string, ours command, peer, line, want string) {
		times := race(11, ours.time, u.ssh(host, line).prints(want).time, u.ssh(host, line, curve25519).prints(want).time)
		work := fmt.Sprintf("`%s`, %s (%s)", verb, who, detach)
		b.faster(work, times[0], peer, times[1], 2)
		b.faster("", times[0], "with curve25519", times[2], 0)
	}
	against("launch", u.launcher(host, job...), "`ssh host 'nohup … &'`", nohup(strings.Join(job, " ")), `^\d+$`)
	against("status", u.jobmon("status", host, id).working(), "`ssh host tail`", tailLog, logsEnd)
}

// countChannels reads sshd's own account of a command.
func countChannels(b *bench, server *lab.SSHServer, verb string, c command) {
	before := len(server.Log())
	c.run()
	logged := server.Log()[before:]
	connections, channels := strings.Count(logged, "Connection from"), strings.Count(logged, "Starting session")
	b.add(row{
		work: "`" + verb + "`: connections, channels", jobmon: fmt.Sprint(connections, ", ", channels),
		goal: "1, 1", met: connections == 1 && channels == 1,
	})
}
