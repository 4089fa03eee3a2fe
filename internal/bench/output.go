package main

import (
	"path/filepath"
	"strings"
	"time"

	"jobmon/internal/lab"
)

func init() {
	register(group{name: "capture", order: 80, run: benchCapture})
	register(group{name: "logs", order: 90, run: benchLogs})
}

// benchCapture times jobmon's whole command, with its start and its syncs, against a bare pipeline.
func benchCapture(b *bench) {
	const lines = 1_000_000
	lab.Need(b, "tai64n")
	u := b.user()
	text := strings.Join(strings.SplitAfterN(buildLog(80*lines), "\n", lines+1)[:lines], "")
	input, stamped := u.write("text", text), filepath.Join(u.home, "stamped")
	u.finish("local", "true")
	u.settle()
	times := race(5, func() time.Duration {
		took := u.jobmon("launch", "local", "--wait", "--", "cat", input).done().time()
		u.jobmon("logs", "local", "--raw").printsExactly(text).run()
		return took
	}, func() time.Duration {
		took := u.command("sh", "-c", "cat "+input+" | tai64n >"+stamped).time()
		u.command("sh", "-c", "cut -b 27- "+stamped+" && rm "+stamped).printsExactly(text).run()
		return took
	})
	b.faster("Capturing 1,000,000 lines", times[0], "`tai64n`", times[1], 2)
}

func benchLogs(b *bench) {
	u := b.user()
	near, server := u.server()
	far, proxy := u.proxied(server)
	proxy.SetBandwidth(100 * megabyte / 8)
	text := buildLog(250 * megabyte)
	path := u.write("text", text)
	id := u.finish(near, "cat", path)
	u.settle()
	ours := func(host string) func() time.Duration {
		return u.jobmon("logs", host, id, "--raw").printsExactly(text).time
	}
	theirs := func(host string, options ...string) func() time.Duration {
		return u.ssh(host, "cat "+path, options...).printsExactly(text).time
	}

	times := race(3, ours(near), theirs(near), theirs(near, curve25519, "-caes128-gcm@openssh.com"))
	b.faster("`logs --raw` of 250 MB, on loopback", times[0], "`ssh host cat`", times[1], 1)
	b.faster("", times[0], "with curve25519 and AES-GCM", times[2], 0)
	// The link sets these times, so one round is enough.
	times = race(1, ours(far), theirs(far), theirs(far, "-C"))
	b.faster("`logs --raw` of 250 MB, at 100 Mbit/s", times[0], "`ssh host cat`", times[1], 2)
	b.faster("", times[0], "with `-C`", times[2], 0)
}
