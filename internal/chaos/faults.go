//go:build linux

package chaos

import (
	"time"

	"jobmon/internal/lab"
)

// strike makes a fault of this trial's link or controller, and returns when it is over.
func (tr *trial) strike(f fault) {
	if f.Kind != killController {
		tr.link.Lock()
		defer tr.link.Unlock()
	}
	tr.round.logf(tr, "FAULT %s, while %s", f.Kind, f.Phase)
	tr.update(func() { tr.struck = append(tr.struck, f.Kind) })
	proxy := tr.proxy
	switch f.Kind {
	case killController:
		tr.killControllers()
	case cut:
		proxy.Cut()
	case cutInStream:
		proxy.CutNextAfter(f.Bytes, lab.ToClient)
		proxy.Cut()
	case refusal:
		proxy.Refuse()
		proxy.Cut()
		time.Sleep(f.Length)
		proxy.Recover()
	case silence, silenceThenCut:
		proxy.Silence()
		if time.Sleep(f.Length); f.Kind == silenceThenCut {
			proxy.Cut()
		}
		proxy.Recover()
	}
}

// strike makes a fault of the whole host or of the daemon, and returns when it is over.
func (r *round) strike(f fault) {
	lock := &r.power
	switch f.Kind {
	case fullDisk:
		lock = &r.disk
	case killDaemon:
		lock = &r.daemon
	}
	lock.Lock()
	defer lock.Unlock()
	r.logf(nil, "FAULT %s, while trial %d is %s", f.Kind, f.Trial, f.Phase)
	began, root := time.Now(), r.host.root()
	switch f.Kind {
	case restartService:
		r.host.stopService()
		time.Sleep(f.Length)
		r.host.startService()
	case logout:
		for _, target := range r.host.accounts {
			logOut(r.t, target)
		}
	case reboot:
		root.Reboot(r.t)
	case powerCut:
		root.PowerCut(r.t)
		time.Sleep(f.Length)
		root.Boot(r.t)
	case fullDisk:
		free := root.Systemd.FillDisks(r.t)
		time.Sleep(f.Length)
		free()
	case killDaemon:
		r.tool.strike(f)
	}
	r.logf(nil, "the %s is over", f.Kind)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.struck[f.Kind] = append(r.struck[f.Kind], period{began, time.Now()})
}
