package engine

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"paddock/internal/place/checkout"
	"paddock/internal/sys/environ"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// guardRole is checkout.Guard for a box that has no supervisor to run it.
func guardRole() userns.Role {
	return userns.Role{Name: "paddock-guard", Main: func(*wire.Conn) error {
		checkout.Guard(context.Background(), os.Args[1])
		return nil
	}}
}

// startGuard starts a process that ends by itself once the box is removed.
func startGuard(dir string) error {
	if dir == "" {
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
	guard := &exec.Cmd{
		Path: self, Args: []string{guardRole().Name, dir}, Dir: "/", Env: environ.ForSupervisor(),
		ExtraFiles:  []*os.File{null}, // in place of a role's connection to its parent
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := guard.Start(); err != nil {
		return fmt.Errorf("start the guard on the box's repositories: %w", err)
	}
	go func() { _ = guard.Wait() }()
	return nil
}
