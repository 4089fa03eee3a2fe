package marker

// An Observation is the facts about a job at one moment, with no judgement.
type Observation struct {
	Job    Job     `json:"job"`
	State  State   `json:"state"`
	Result *Result `json:"result,omitempty"`
	Now    Stamp   `json:"now"`
	// Supervised is true while the supervisor that started the command holds
	// its lock, and Running while the command's process exists. Both are read
	// before the result.
	Supervised bool `json:"supervised"`
	Running    bool `json:"running"`
	// ShuttingDown is read only when the job is gone with no result.
	ShuttingDown bool `json:"shutting_down,omitempty"`
	// Cursor changes when there is news.
	Cursor string `json:"cursor"`
	// LogPath is where the log is on the host, and Tail its last records of output.
	LogPath string `json:"log_path"`
	Tail    []byte `json:"tail,omitempty"`
	// Damage says why the job's files cannot be read. Only Job.Spec.ID is then set.
	Damage string `json:"damage,omitempty"`
}

// Rebooted reports whether the host has restarted since the job last ran.
func (o *Observation) Rebooted() bool { return o.Now.Boot != o.State.Boot() }

// InVerification reports whether the verify probes are what decides, or decided.
func (o *Observation) InVerification() bool {
	return len(o.State.Checks) > 0 || len(o.Job.Spec.Verify) > 0 && o.Result != nil && o.Result.Done
}

// Live reports whether the job may yet run or be verified. A live job holds
// its name and cannot be removed.
func (o *Observation) Live() bool {
	switch {
	case o.Damage != "" || o.State.VerifyCanceled:
		return false
	case o.InVerification():
		_, over := o.State.Checks.Deciding()
		return !over
	case o.Result != nil || !o.State.Lost.IsZero():
		return false
	case o.Rebooted():
		return o.Job.Spec.OnReboot != RebootFails
	}
	return o.Supervised || o.Running || o.ShuttingDown || !o.State.Restart.IsZero()
}
