//go:build !bundled

package bundle

import "embed"

var packed embed.FS
