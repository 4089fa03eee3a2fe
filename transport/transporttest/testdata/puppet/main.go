// Puppet is the command that the conformance suite runs on a host. It behaves
// the same on every OS.
package main

import (
	"io"
	"math/rand/v2"
	"os"
	"strconv"
)

func main() {
	number, _ := strconv.ParseInt(os.Args[2], 10, 64)
	switch os.Args[1] {
	case "echo":
		// The wrapper keeps io.Copy to plain reads and writes.
		io.Copy(struct{ io.Writer }{os.Stdout}, struct{ io.Reader }{os.Stdin})
	case "emit":
		io.CopyN(os.Stdout, rand.NewChaCha8([32]byte{}), number)
	case "complain":
		io.Copy(os.Stderr, os.Stdin)
		os.Exit(int(number))
	case "exit":
		os.Exit(int(number))
	}
}
