//go:build unix

package agent

// systemVerb runs the commands that only this kind of host has.
func systemVerb([]string) (known bool, err error) { return false, nil }
