package ssh

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"testing"
)

// BenchmarkCommand times a command on a new connection, "ssh -G" included,
// beside OpenSSH's client with its default settings.
func BenchmarkCommand(b *testing.B) {
	server := openSSH(b)
	const size = 128 << 20
	for _, c := range []struct {
		name, command string
		stdin         []byte
		bytes         int64
	}{
		{name: "true", command: "true"},
		{name: "download", command: fmt.Sprintf("head -c %d /dev/zero", size), bytes: size},
		{name: "upload", command: "cat >/dev/null", stdin: make([]byte, size), bytes: size},
	} {
		b.Run(c.name+"/jobmon", func(b *testing.B) {
			b.SetBytes(c.bytes)
			for b.Loop() {
				conn := must(open(Options{ConfigFile: server.Config}).Connect(b.Context()))
				process := must(conn.Start(b.Context(), c.command))
				must(process.Write(c.stdin))
				_ = process.CloseWrite()
				must(io.Copy(io.Discard, process))
				if exit := must(process.Wait()); exit.Code != 0 {
					b.Fatal(exit)
				}
				process.Close()
				conn.Close()
			}
		})
		b.Run(c.name+"/openssh", func(b *testing.B) {
			b.SetBytes(c.bytes)
			for b.Loop() {
				cmd := exec.Command("ssh", "-F", server.Config, server.Alias, c.command)
				cmd.Stdin, cmd.Stdout = bytes.NewReader(c.stdin), io.Discard
				if err := cmd.Run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
