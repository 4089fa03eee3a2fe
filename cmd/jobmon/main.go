// Command jobmon runs long jobs on remote hosts and tells the truth about them.
package main

import (
	"os"

	"jobmon/controller/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
