//go:build linux

package native

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/net/gateway"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

const initRole = "paddock-init"

// A server is init: process 1 of a box. When it ends, the kernel ends the rest.
type server struct {
	plan      plan
	mediator  mediator
	spawner   *spawner
	restraint *restraint
	detached  sync.WaitGroup
	// delivering counts the statuses and logs that have yet to get where they go.
	delivering  atomic.Int32
	windingDown atomic.Bool
}

func runInit(parent *wire.Conn) error {
	resetSignals()
	plan, files, err := wire.Receive[plan](parent)
	if err != nil {
		return err
	}
	lock, listener := files[0], files[1]
	defer lock.Close()
	plan.pack = files[2]
	if err := holdByte(lock, initByte); err != nil {
		return err
	}
	s := &server{plan: plan}
	s.mediator = mediator{plan: &s.plan, record: lock}
	handover, err := s.setUp(parent)
	return s.serveParent(parent, listener, handover, err)
}

// serveParent reports how the set-up went, and then serves until the box ends.
func (s *server) serveParent(parent *wire.Conn, listener *os.File, handover []*os.File, err error) error {
	if err != nil {
		return wire.Send(parent, bootFailure(err))
	}
	if err := wire.Send(parent, booted{}, handover...); err != nil {
		return err
	}
	wire.CloseAll(handover)
	s.detached.Add(1)
	go s.accept(listener)
	go s.followParent(parent)
	awaitTermination()
	s.windDown(driver.ShutdownGrace)
	return nil
}

// followParent ends the box with a parent that ends without detaching it.
func (s *server) followParent(parent *wire.Conn) {
	_, supervisor, err := wire.Receive[struct{}](parent)
	if err != nil {
		os.Exit(0)
	}
	parent.Close()
	s.detached.Done()
	// Programs would otherwise wait minutes for a network that is gone.
	for _, pidfd := range supervisor {
		awaitExit(int(pidfd.Fd()), forever)
		gateway.Disconnect()
		_ = pidfd.Close()
	}
}

// setUp builds the box and returns the files for its supervisor.
func (s *server) setUp(parent *wire.Conn) ([]*os.File, error) {
	// Root's box has its IDs mapped before the plan comes.
	if s.plan.Apart {
		if err := leaveMachineRoot(s.plan.Account.Owner); err != nil {
			return nil, err
		}
	}
	var captured []*os.File
	sideWork := make(chan error, 1)
	doSideWork := func() {
		var err error
		if captured, err = gateway.Capture(s.plan.Network, s.plan.Nested.IsEngine()); err == nil {
			s.spawner, err = startSpawner(func() error {
				if err := enterOwnGroups(s.plan.Limits); err != nil {
					return err
				}
				return s.confineThread()
			})
		}
		sideWork <- err
		expectMessages()
	}
	if s.plan.Nested == "" {
		go doSideWork()
	}
	// The first privileged call shows whether the namespace has any power.
	if err := unix.Sethostname([]byte(s.plan.Hostname)); err != nil {
		return nil, powerless{fmt.Errorf("set up the box's namespaces: %w", err)}
	}
	// Files can be made only once the IDs are mapped.
	if _, _, err := wire.Receive[struct{}](parent); err != nil {
		return nil, err
	}
	var keeper *userns.Child
	if s.plan.Nested != "" {
		var err error
		withProcessLimit(s.plan.Limits.Processes, func() { keeper, err = startKeeper() })
		if err != nil {
			return nil, err
		}
		go doSideWork()
		if err := awaitKeeper(keeper); err != nil {
			return nil, err
		}
	}
	listeners, err := buildRoot(s.plan)
	if err := errors.Join(err, <-sideWork); err != nil {
		return nil, err
	}
	showOwnGroups(s.plan.Limits)
	if err := s.plan.settleTrust(); err != nil {
		return nil, err
	}
	_ = s.plan.pack.Close()
	if keeper != nil {
		if s.mediator.inner, err = settleKeeper(keeper, s.plan); err != nil {
			return nil, err
		}
	}
	if err := s.mediator.start(); err != nil {
		return nil, err
	}
	return append(listeners, captured...), s.seal()
}

// seal is the last step of a set-up.
func (s *server) seal() error {
	var err error
	if s.restraint, err = newRestraint(s.plan.Limits); err != nil {
		return err
	}
	s.restraint.reserveThreads(s.plan.Limits)
	// Commands share our user ID; this keeps them out of our memory and files.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	// Go raised the limit on open files; setting it passes that on to commands.
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
	}
	return nil
}

// powerless marks a failure that the system's rules on namespaces may explain.
type powerless struct{ error }

func bootFailure(err error) booted {
	var cause powerless
	var errno syscall.Errno
	if errors.As(err, &cause) {
		errors.As(cause.error, &errno)
	}
	return booted{Error: err.Error(), Errno: int(errno)}
}

// resetSignals restores the default actions. The kernel then drops whatever
// the box sends to its process 1, and commands inherit no ignored signal.
// SIGTERM is ignored instead, for awaitTermination; each command gets it back.
func resetSignals() {
	const everyThread = 33
	const ignore = 1
	for signal := uintptr(1); signal <= 64; signal++ {
		if signal == uintptr(unix.SIGURG) || signal == everyThread { // the Go runtime's
			continue
		}
		var action signalAction
		if signal == uintptr(unix.SIGTERM) {
			action[0] = ignore
		}
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&action)), 0, signalSetSize, 0, 0)
	}
}

// A signalAction is the kernel's struct sigaction, which starts with the handler. Zero is the default action.
type signalAction [4]uint64

func (s *server) accept(listener *os.File) {
	for {
		conn, err := wire.Accept(listener)
		if err != nil {
			// Out of descriptors, most likely; commands that end free some.
			time.Sleep(10 * time.Millisecond)
			continue
		}
		go s.serve(conn)
	}
}
