// Command commandline prints its command line as Windows gave it, unparsed.
package main

import (
	"fmt"

	"golang.org/x/sys/windows"
)

func main() { fmt.Print(windows.UTF16PtrToString(windows.GetCommandLine())) }
