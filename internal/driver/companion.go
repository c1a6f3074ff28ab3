package driver

// A Companion is a job that runs on the host for as long as a box lives. The
// driver runs it in whichever process already stands by the box. The zero value
// is no job.
type Companion struct {
	// Job must be the one that the driver's roles were made with, because only
	// Dir can be passed to another process.
	Job CompanionJob
	Dir string
}

// A CompanionJob is the code of a Companion. Its functions are given the Companion's Dir.
type CompanionJob struct {
	// Start begins the job in the background.
	Start func(dir string) (stop func())
	// Finish runs once the box has ended, if the process that booted it is not
	// there to clear up.
	Finish func(dir string)
}

// Start begins the job, if there is one.
func (c Companion) Start() (stop func()) {
	if c.Dir == "" {
		return func() {}
	}
	return c.Job.Start(c.Dir)
}

// Finish completes the job, if there is one.
func (c Companion) Finish() {
	if c.Dir != "" {
		c.Job.Finish(c.Dir)
	}
}
