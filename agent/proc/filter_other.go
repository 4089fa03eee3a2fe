//go:build !linux

package proc

// HasFilter is false where another process's input cannot be looked at.
func (t *Tree) HasFilter() bool { return false }
