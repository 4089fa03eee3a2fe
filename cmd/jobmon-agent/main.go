// Command jobmon-agent is the program that jobmon puts on a host.
package main

import (
	"os"

	"jobmon/agent"
)

func main() { os.Exit(agent.Main(os.Args[1:])) }
