//go:build linux

package native

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/guest"
	"paddock/internal/guest/process"
	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/environ"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

const supervisorRole = "paddock-supervisor"

// A supervisorConfig says what a box needs done outside it. It comes with files: the
// control socket, a listener for each port, and then init's.
type supervisorConfig struct {
	Dir     wire.Text
	Network policy.Policy
	Ports   []gateway.Forward
	Sockets []wire.Text // host paths
	Publish bool
	// CompanionDir is that of the spec's Companion.
	CompanionDir wire.Text
}

// supervisorConfigOf also returns the files that come before init's.
func supervisorConfigOf(spec driver.Spec) (supervisorConfig, []*os.File, error) {
	config := supervisorConfig{Dir: wire.Text(spec.Dir), Network: spec.Network, Ports: spec.Ports, Publish: spec.Publish, CompanionDir: wire.Text(spec.Companion.Dir)}
	for _, socket := range spec.Sockets {
		config.Sockets = append(config.Sockets, wire.Text(socket.Source))
	}
	path := filepath.Join(spec.Dir, controlName)
	if spec.Persistent {
		_ = unix.Unlink(path)
	}
	control, err := wire.Listen(path)
	if err != nil {
		return config, nil, err
	}
	files := []*os.File{control}
	for _, port := range spec.Ports {
		files = append(files, port.Listener)
	}
	return config, files, nil
}

// A supervision is the work of a supervisor, in this process.
type supervision struct {
	gateway       *gateway.Gateway
	listeners     []net.Listener
	stopCompanion func()
}

// supervise takes over files.
func supervise(config supervisorConfig, companion driver.Companion, files []*os.File) (*supervision, error) {
	next := func() (file *os.File) {
		file, files = files[0], files[1:]
		return file
	}
	inbound := gateway.Inbound{Control: next(), Dial: guest.Client{Dir: string(config.Dir)}.Dial}
	for _, port := range config.Ports {
		inbound.Forwards = append(inbound.Forwards, gateway.Forward{Port: port.Port, Listener: next()})
	}
	s := &supervision{stopCompanion: companion.Start()}
	for _, source := range config.Sockets {
		listener, err := wire.AsListener(next())
		if err != nil {
			return s, err
		}
		s.listeners = append(s.listeners, listener)
		// It dials anew for each connection, so the host's server may restart.
		go gateway.ServeForward(listener, func() (net.Conn, error) { return DialSocket(string(source)) })
	}
	if config.Publish {
		inbound.Publish = next()
	}
	var err error
	s.gateway, err = gateway.Serve(config.Network, files)
	if err != nil {
		return s, err
	}
	return s, s.gateway.ServeInbound(inbound)
}

func (s *supervision) close() {
	s.stopCompanion()
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	if s.gateway != nil {
		s.gateway.Drain()
		s.gateway.Close()
	}
}

// DialSocket connects to a socket of the host. It follows no link: one in an
// approved path was planted since.
func DialSocket(path string) (net.Conn, error) {
	fd, err := portable.OpenNoLinks(path, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return net.Dial("unix", "/proc/self/fd/"+strconv.Itoa(fd))
}

// spawnSupervisor starts a process that waits for configureSupervisor, and until then ends with this one.
func spawnSupervisor(ctx context.Context) (*userns.Child, error) {
	child, err := userns.Spawn(supervisorRole, 0, append(environ.ForSupervisor(), guest.Env()...))
	if err != nil {
		return nil, err
	}
	_ = cgroup.OutliveLogout(ctx, child.PID) // a manager that fails is no reason to have no box
	return child, nil
}

// configureSupervisor leaves the work to that process, which then lives as long as init.
func configureSupervisor(supervisor *wire.Conn, config supervisorConfig, initEnded int, lock *os.File, files []*os.File) error {
	initFile, err := duplicate(initEnded)
	if err != nil {
		return err
	}
	defer initFile.Close()
	var failure process.Failure
	err = wire.Send(supervisor, config, append([]*os.File{initFile, lock}, files...)...)
	if err == nil {
		failure, _, err = wire.Receive[process.Failure](supervisor)
	}
	if err := cmp.Or(err, failure.Err()); err != nil {
		return fmt.Errorf("start the box's supervisor: %w", err)
	}
	return nil
}

func runSupervisor(parent *wire.Conn, job driver.CompanionJob) error {
	wire.Expect[supervisorConfig]()
	wire.Expect[process.Failure]()
	config, files, err := wire.Receive[supervisorConfig](parent)
	if err != nil {
		return err
	}
	init, lock := files[0], files[1]
	defer init.Close()
	defer lock.Close()
	companion := driver.Companion{Job: job, Dir: string(config.CompanionDir)}
	s, err := supervise(config, companion, files[2:])
	defer s.close()
	if err == nil {
		err = guest.Supervisor.Hold(lock)
	}
	if err != nil {
		return wire.Send(parent, process.FailureOf(err))
	}
	// A session that systemd ends gets both signals, and init may be elsewhere.
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, unix.SIGTERM, unix.SIGHUP)
	go func() {
		<-terminated
		_ = guest.Client{Dir: string(config.Dir)}.ShutDown()
	}()
	_ = wire.Send(parent, process.Failure{})
	parent.Close()
	guest.AwaitExit(int(init.Fd()))
	companion.Finish()
	return nil
}
