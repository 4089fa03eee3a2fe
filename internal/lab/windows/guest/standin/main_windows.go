// Command standin is schtasks.exe, shutdown.exe and wevtutil.exe. It passes its arguments to the Linux side, which does the work.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"jobmon/internal/lab/windows/guest"
)

func main() {
	self, err := os.Executable()
	check(err)
	call := guest.Call{Program: strings.ToLower(filepath.Base(self)), Args: os.Args[1:]}
	for i := 1; i < len(call.Args); i++ {
		if strings.EqualFold(call.Args[i-1], "/xml") {
			if call.File, err = os.ReadFile(call.Args[i]); err != nil {
				call.FileErr = err.Error()
			}
		}
	}
	reply := send(call)
	if reply.Prompt {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		call.Typed = new(strings.TrimRight(line, "\r\n"))
		reply = send(call)
	}
	os.Exit(reply.ExitCode)
}

func send(call guest.Call) (reply guest.Reply) {
	contact, err := os.ReadFile(guest.AddressFile)
	check(err)
	address, key, _ := strings.Cut(string(contact), " ")
	call.Key = key
	conn, err := net.Dial("tcp", address)
	check(err)
	defer conn.Close()
	check(json.NewEncoder(conn).Encode(call))
	check(json.NewDecoder(conn).Decode(&reply))
	fmt.Fprint(os.Stdout, reply.Stdout)
	fmt.Fprint(os.Stderr, reply.Stderr)
	return reply
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "ERROR:", err)
		os.Exit(1)
	}
}
