//go:build !linux

package session

func widenOutput() {}
