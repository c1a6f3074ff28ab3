package engine

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"paddock/internal/driver"
	"paddock/internal/sys/environ"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

const companionRoleName = "paddock-companion"

// companionRole runs the companion of a box that has no supervisor, until the
// box's container is off the record.
func companionRole(job driver.CompanionJob) userns.Role {
	return userns.Role{Name: companionRoleName, Main: func(*wire.Conn) error {
		record, dir := os.Args[1], os.Args[2]
		defer job.Start(dir)()
		for filetree.Exists(record) {
			time.Sleep(250 * time.Millisecond)
		}
		return nil
	}}
}

func startCompanion(spec driver.Spec) error {
	if spec.Companion.Dir == "" {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	companion := &exec.Cmd{
		Path: self, Args: []string{companionRoleName, recordPath(spec.Ref), spec.Companion.Dir}, Dir: "/", Env: environ.ForSupervisor(),
		ExtraFiles:  []*os.File{null}, // in place of a role's connection to its parent
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := companion.Start(); err != nil {
		return fmt.Errorf("start the box's companion process: %w", err)
	}
	go func() { _ = companion.Wait() }()
	return nil
}
