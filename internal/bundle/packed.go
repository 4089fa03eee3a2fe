//go:build bundled

package bundle

import "embed"

//go:embed agents
var packed embed.FS
