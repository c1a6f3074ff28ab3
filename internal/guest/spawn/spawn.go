//go:build linux

// Package spawn starts and reaps the processes of a box, for its init.
package spawn

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// NoTerminal is the Terminal of a Program that has none.
const NoTerminal = -1

// A Program is a command, resolved and ready for exec.
type Program struct {
	// Root, if set, is what Path and Dir start from.
	Root, Path, Dir string
	Argv, Env       []string
	Credential      syscall.Credential
	Streams         [3]uintptr
	Terminal        int // the descriptor of its controlling terminal
	// Namespace is a user namespace to enter, or nil.
	Namespace *os.File
	// AsksMediator says that the change to its user will wait for the mediator's answer.
	AsksMediator bool
}

// A Child is a started program, and the leader of a process group.
type Child struct {
	PID int
	// Statuses tells of each stop and of the end, and is then closed.
	Statuses <-chan syscall.WaitStatus
	// ExecError waits for the exec of a program on a terminal, and says why that
	// failed. Any other failure to start comes from Start.
	ExecError func() error
}

// Signal signals the child's process group, or the child if it has left that.
func (c Child) Signal(signal syscall.Signal) {
	if unix.Kill(-c.PID, signal) != nil {
		_ = unix.Kill(c.PID, signal)
	}
}

// A Spawner starts programs from one confined thread, and reaps every child of this process.
type Spawner struct {
	jobs    chan func()
	started chan struct{}
	mutex   sync.Mutex // held from fork until the child is in waiting
	waiting map[int]chan<- syscall.WaitStatus
}

// New calls confine on the thread, and programs inherit whatever that does to it.
func New(confine func() error) (*Spawner, error) {
	s := &Spawner{jobs: make(chan func()), started: make(chan struct{}, 1), waiting: map[int]chan<- syscall.WaitStatus{}}
	confined := make(chan error)
	go func() {
		runtime.LockOSThread()
		confined <- confine()
		for job := range s.jobs {
			job()
		}
	}()
	go s.reap()
	return s, <-confined
}

// Start starts a program in a session of its own.
func (s *Spawner) Start(p Program) (child Child, err error) {
	done := make(chan struct{})
	s.jobs <- func() {
		defer close(done)
		if p.Terminal != NoTerminal {
			child, err = startUnderLeader(p)
		} else {
			child, err = s.startAsChild(p)
		}
	}
	<-done
	select {
	case s.started <- struct{}{}:
	default:
	}
	return child, err
}

func (s *Spawner) startAsChild(p Program) (Child, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	start := startDirectly
	if p.Namespace != nil || p.AsksMediator {
		start = startForked
	}
	pid, err := start(p)
	if err != nil {
		return Child{}, err
	}
	statuses := make(chan syscall.WaitStatus, 1)
	s.waiting[pid] = statuses
	return Child{pid, statuses, func() error { return nil }}, nil
}

func startDirectly(p Program) (pid int, err error) {
	return syscall.ForkExec(p.Path, p.Argv, &syscall.ProcAttr{
		Dir: p.Dir, Env: p.Env, Files: p.Streams[:],
		Sys: &syscall.SysProcAttr{Setsid: true, Chroot: p.Root, Credential: &p.Credential},
	})
}

func (s *Spawner) reap() {
	for range s.started {
		for {
			var status syscall.WaitStatus
			pid, err := syscall.Wait4(-1, &status, syscall.WALL, nil)
			if errors.Is(err, syscall.ECHILD) {
				break // the box is empty until the next command
			}
			s.mutex.Lock()
			if statuses, ours := s.waiting[pid]; ours {
				delete(s.waiting, pid)
				statuses <- status
				close(statuses)
			}
			s.mutex.Unlock()
		}
	}
}
