package winrm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"jobmon/transport"
)

// Fault codes, from winerror.h and wsmerror.h. A fault's text is translated,
// so only these numbers decide anything.
const (
	faultAccessDenied       = 5
	faultPipeEnded          = 109
	faultBusy               = 170
	faultPipeClosing        = 232
	faultAccessDeniedResult = 0x80070005
	faultRegistryKeyDeleted = 0x800703fa
	faultTimedOut           = 0x80338029
	faultUnknownShell       = 0x8033805b
	faultShellsDisabled     = 0x803381ac

	faultQuotaShells     = 0x803381a5
	faultQuotaOperations = 0x803381a6
	faultQuotaUserLoad   = 0x803381a7
	faultQuotaSystemLoad = 0x803381a8
	faultQuotaUsers      = 0x803381ab
)

const accessAdvice = "the account must be in the host's Administrators group; " +
	"a local one also needs LocalAccountTokenFilterPolicy=1, which Enable-PSRemoting sets"

// A fault is the host's answer that an operation failed.
type fault struct {
	Reason string `xml:"Reason>Text"`
	Detail struct {
		Code    string `xml:"Code,attr"`
		Message string `xml:"Message"`
	} `xml:"Detail>WSManFault"`
}

// code is 0 if the fault has none.
func (f *fault) code() uint32 {
	code, _ := strconv.ParseInt(f.Detail.Code, 10, 64)
	return uint32(code)
}

func (f *fault) Error() string {
	return fmt.Sprintf("fault %d: %s", f.code(), cmp.Or(transport.OneLine(f.Reason), transport.OneLine(f.Detail.Message), "no reason given"))
}

func (f *fault) explain(tried string) error {
	kind, advice := transport.Unreachable, ""
	switch f.code() {
	case faultAccessDenied, faultAccessDeniedResult:
		kind, advice = transport.Auth, accessAdvice
	case faultShellsDisabled:
		kind, advice = transport.Auth, `set WSMan:\localhost\Shell\AllowRemoteShellAccess to true on the host`
	case faultQuotaShells:
		advice = `close other WinRM sessions, or raise WSMan:\localhost\Shell\MaxShellsPerUser on the host`
	case faultQuotaOperations:
		advice = `close other WinRM sessions, or raise WSMan:\localhost\Service\MaxConcurrentOperationsPerUser on the host`
	case faultQuotaUsers:
		advice = `close other WinRM sessions, or raise WSMan:\localhost\Shell\MaxConcurrentUsers on the host`
	case faultUnknownShell:
		tried += ": the shell is gone"
	}
	return hostError(kind, advice, "%s: %w", tried, f)
}

// isFault reports whether err is a fault with one of the codes, or with none
// given, any fault.
func isFault(err error, codes ...uint32) bool {
	f, ok := errors.AsType[*fault](err)
	return ok && (len(codes) == 0 || slices.Contains(codes, f.code()))
}

// isOverload reports whether the host turned a request away unprocessed, for a
// reason that may pass in a moment.
func isOverload(err error) bool {
	return isFault(err, faultBusy, faultQuotaOperations, faultQuotaUserLoad, faultQuotaSystemLoad)
}
