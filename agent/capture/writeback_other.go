//go:build !linux

package capture

import "os"

func startWriteback(*os.File, int64, int64) {}
