package jobdir

import "golang.org/x/sys/unix"

func onNetwork(stat *unix.Statfs_t) bool { return stat.Flags&unix.MNT_LOCAL == 0 }

func syncTree(string) error { return unix.Sync() }
