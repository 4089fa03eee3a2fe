// Package host tells the agent about the machine that it runs on: its boot,
// its clocks, its user, and whether it is going down.
package host

import (
	"sync"
	"time"

	"jobmon/marker"
)

// BootID identifies this boot without reference to the clock.
var BootID = sync.OnceValues(readBootID)

// Now returns this moment. The agent does nothing where BootID fails.
func Now() marker.Stamp {
	boot, _ := BootID()
	return marker.Stamp{Wall: time.Now().UTC(), Boot: boot, Uptime: uptime()}
}

// A Limit is one resource limit.
type Limit struct {
	Resource int    `json:"resource"`
	Soft     uint64 `json:"soft"`
	Hard     uint64 `json:"hard"`
}
