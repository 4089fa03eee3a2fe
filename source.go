// Package jobmon holds the agent's source, so that a jobmon built without
// ready-made agents can build one for any host. The Go API is in package
// controller.
package jobmon

import "embed"

// AgentSource is a module from which cmd/jobmon-agent builds. It sits here
// because only the top directory can embed go.mod.
//
//go:embed go.mod go.sum marker/*.go agent/*.go agent/*/*.go cmd/jobmon-agent/*.go
var AgentSource embed.FS
