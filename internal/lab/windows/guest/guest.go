// Package guest holds what the Linux side of a lab host and the programs inside it say to each other.
// Each sub-directory is one of those programs.
package guest

// The host's name and its one account.
const (
	Computer = "LAB-WIN"
	User     = "Administrator"
)

// Paths inside the host.
const (
	Home       = `C:\users\Administrator`
	System32   = `C:\windows\system32`
	Cmd        = System32 + `\cmd.exe`
	PowerShell = System32 + `\WindowsPowerShell\v1.0\powershell.exe`
	Pwsh       = `C:\Program Files\PowerShell\7\pwsh.exe`
	// AddressFile holds the loopback address to which a stand-in sends its Call, a space, and the Key.
	AddressFile = `C:\lab\address`
)

// Boot describes one boot.
type Boot struct {
	ID       uint32
	Elevated bool
	Locale   string // as for LC_ALL; empty for English
}

// JobKind says what a job object does to its processes.
type JobKind int

const (
	// NoJob leaves a process outside every job object.
	NoJob JobKind = iota
	// LoginJob kills its processes when it closes, and lets them break away.
	LoginJob
	// TaskJob neither kills its processes nor lets them break away.
	TaskJob
)

// Session describes a job object and console that processes can be started in.
type Session struct {
	Job      JobKind
	CodePage uint32 // 0 for the OEM page
}

// Start describes a process.
type Start struct {
	Session     int
	CommandLine string
	Dir         string
	Env         []string // added to the system's environment
	Expand      bool     // replace %NAME% in CommandLine and Dir
	Priority    uint32   // a priority class; 0 for normal
}

// Write is input for a process.
type Write struct {
	Process int
	Data    []byte
	Close   bool
}

// Event is the next thing that a process did.
type Event struct {
	Stdout, Stderr []byte
	Exited         bool
	ExitCode       uint32
	Drained        bool // both output pipes have ended
}

// Call is one run of schtasks.exe or shutdown.exe.
type Call struct {
	Key     string
	Program string
	Args    []string
	File    []byte // the content of the file after /xml
	FileErr string
	Typed   *string // the line read after a Reply with Prompt
}

// Reply is what the stand-in prints and exits with. With Prompt, it reads a line and calls again.
type Reply struct {
	Stdout, Stderr string
	ExitCode       int
	Prompt         bool
}
