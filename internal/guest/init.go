//go:build linux

package guest

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/internal/guest/mediator"
	"paddock/internal/guest/rootfs"
	"paddock/internal/guest/spawn"
	"paddock/internal/net/gateway"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// InitRole is the name under which this binary starts as the init of new namespaces.
const InitRole = "paddock-init"

// Roles lists the jobs for which this binary is started again.
func Roles() []userns.Role {
	return []userns.Role{
		{Name: InitRole, Main: runInit}, {Name: ContainerProgram, Main: runInContainer}, {Name: activatorRole, Main: runActivator}, {Name: podRole, Main: runInPod},
		mediator.Role(),
	}
}

// A server is init. Except in a Pod it is process 1 of its box, so that when it
// ends, the kernel ends the rest.
type server struct {
	config         Config
	lock, listener *os.File
	extra          []*os.File // the other files that came with the configuration
	mediator       mediator.Mediator
	spawner        *spawn.Spawner
	limiter        *limiter
	inPod          bool
	detached       sync.WaitGroup
	// delivering counts the statuses and logs that have yet to get where they go.
	delivering  atomic.Int32
	windingDown atomic.Bool
}

// receiveConfig is how every init begins. From here on the box counts as alive.
func receiveConfig(parent *wire.Conn) (*server, error) {
	config, files, err := wire.Receive[Config](parent)
	if err != nil {
		return nil, err
	}
	s := &server{config: config, lock: files[0], listener: files[1], extra: files[2:]}
	return s, Init.Hold(s.lock)
}

func runInit(parent *wire.Conn) error {
	spawn.ResetSignals()
	s, err := receiveConfig(parent)
	if err != nil {
		return err
	}
	p := &s.config
	s.mediator = mediator.Mediator{
		User: p.Account.Owner, HasRange: p.HasRange, Nested: p.Nested != "",
		UsersFolders: p.UsersFolders, ByRoot: p.ByRoot, Layout: &p.Layout, Record: s.lock, EngineHasRun: p.engineHasRun,
		// A build must not store a layer with other owners than it asked for.
		EasesChown: !p.Exact,
	}
	forSupervisor, err := s.setUp(parent)
	return s.serveParent(parent, forSupervisor, err)
}

// serveParent reports how the set-up went, and then serves until the box ends.
func (s *server) serveParent(parent *wire.Conn, forSupervisor []*os.File, err error) error {
	if err != nil {
		return wire.Send(parent, bootFailure(err))
	}
	if err := wire.Send(parent, bootResult{}, forSupervisor...); err != nil {
		return err
	}
	wire.CloseAll(forSupervisor)
	s.detached.Add(1)
	go wire.Serve(s.listener, s.serve)
	go s.followParent(parent)
	spawn.AwaitTermination()
	s.windDown(ShutdownGrace)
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
		AwaitExit(int(pidfd.Fd()))
		gateway.Disconnect()
		_ = pidfd.Close()
	}
}

// setUp builds the box and returns the files for its supervisor.
func (s *server) setUp(parent *wire.Conn) ([]*os.File, error) {
	archive := s.extra[0]
	defer archive.Close()
	// Root's box has its IDs mapped before the configuration comes.
	if s.config.DedicatedIDs {
		if err := leaveMachineRoot(s.config.Account.Owner); err != nil {
			return nil, err
		}
	}
	// The network and the confined thread are made while the root is built.
	var captured []*os.File
	prepared := make(chan error, 1)
	prepare := func() {
		var err error
		captured, err = gateway.Capture(s.config.Network, s.config.Nested.IsEngine())
		if err == nil {
			s.spawner, err = spawn.New(s.confineThread)
		}
		prepared <- err
		expectMessages()
	}
	if s.config.Nested == "" {
		go prepare()
	}
	// The first privileged call shows whether the namespace has any power.
	if err := unix.Sethostname([]byte(s.config.Hostname)); err != nil {
		return nil, rootfs.PrivilegeError{Err: fmt.Errorf("set up the box's namespaces: %w", err)}
	}
	// Files can be made only once the IDs are mapped.
	if _, _, err := wire.Receive[struct{}](parent); err != nil {
		return nil, err
	}
	var activator *userns.Child
	if s.config.Nested != "" {
		var err error
		WithProcessLimit(s.config.Limits.Processes, func() { activator, err = startActivator() })
		if err != nil {
			return nil, err
		}
		go prepare()
		// The kernel would kill the activator while it loads, if the pivot sealed the host's mounts first.
		if _, _, err := receiveReply(activator.Conn); err != nil {
			return nil, fmt.Errorf("start the nested engine's activator: %w", err)
		}
	}
	listeners, err := rootfs.Build(s.config.Layout, archive)
	prepareErr := <-prepared
	if err := errors.Join(err, prepareErr); err != nil {
		return nil, err
	}
	showOwnGroups(s.config.Limits)
	if err := s.config.installCertificates(archive); err != nil {
		return nil, err
	}
	if activator != nil {
		s.mediator.Inner, err = configureActivator(activator, s.config)
		if err != nil {
			return nil, err
		}
	}
	if err := s.mediator.Start(); err != nil {
		return nil, err
	}
	return append(listeners, captured...), s.seal()
}

// seal is the last step of a set-up. It protects init from the commands to come.
func (s *server) seal() error {
	var err error
	s.limiter, err = newLimiter(s.config.Limits)
	if err != nil {
		return err
	}
	s.limiter.reserveThreads(s.config.Limits)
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

// leaveMachineRoot changes from the machine's root to the box's user. Init's
// capabilities stay, since it was never the root of its namespace.
func leaveMachineRoot(owner userns.Owner) error {
	err := syscall.Setgroups(nil)
	if err == nil {
		err = syscall.Setgid(owner.GID)
	}
	if err == nil {
		err = syscall.Setuid(owner.UID)
	}
	if err != nil {
		return rootfs.PrivilegeError{Err: fmt.Errorf("take on the box's IDs: %w", err)}
	}
	return nil
}
