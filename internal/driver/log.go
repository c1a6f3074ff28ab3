package driver

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"paddock/internal/sys/capped"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

const logRole = "paddock-log"

// LogRole is the job for which PipeToLog starts this binary again.
func LogRole() userns.Role { return userns.Role{Name: logRole, Main: keepLog} }

// PipeToLog holds a detached command's log to its cap, for a driver with no init
// to do that. The caller gives the pipe to the command, and then closes it.
func PipeToLog(log *os.File) (*os.File, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	from, to, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer from.Close()
	keeper := exec.Cmd{
		Path: self, Args: []string{logRole}, Env: []string{"GOMAXPROCS=1"}, Dir: "/", Stdin: from, Stdout: log,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := keeper.Start(); err != nil {
		_ = to.Close()
		return nil, fmt.Errorf("start the log's writer: %w", err)
	}
	_ = cgroup.Shelter(context.Background(), keeper.Process.Pid) // or a logout would cut the output off
	go func() { _ = keeper.Wait() }()
	return to, nil
}

func keepLog(*wire.Conn) error {
	log := os.NewFile(uintptr(syscall.Stdout), "log")
	_, err := io.Copy(capped.NewLog(log), os.Stdin)
	return err
}
