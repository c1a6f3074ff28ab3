package testnet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Process is one of the two that a native box has, numbered as the byte of
// the box's lock file that it holds.
type Process int64

// The processes.
const (
	Init Process = iota
	Supervisor
)

// PID finds the process for a live box of the user with the given home.
func (p Process) PID(home, box string) (int, error) {
	lock, err := os.Open(filepath.Join(home, ".dabs/nodes", box, "box/lock"))
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	query := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(p), Len: 1}
	if err := unix.FcntlFlock(lock.Fd(), unix.F_GETLK, &query); err != nil || query.Type == unix.F_UNLCK || query.Pid <= 0 {
		return 0, errors.Join(fmt.Errorf("%s has no such process", box), err)
	}
	return int(query.Pid), nil
}

// SupervisorMemory is the private memory of a box's supervisor, in kilobytes.
func SupervisorMemory(home, box string) (int, error) {
	pid, err := Supervisor.PID(home, box)
	if err != nil {
		return 0, err
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	number, _, _ := strings.Cut(rest, "kB")
	return strconv.Atoi(strings.TrimSpace(number))
}
