package engine

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"
	"golang.org/x/net/netutil"

	"paddock/internal/driver"
	"paddock/internal/driver/mux"
	"paddock/internal/driver/native"
	"paddock/internal/guest"
	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/environ"
	"paddock/internal/sys/shell"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// Roles lists the jobs for which the driver starts this binary again.
func Roles(job driver.CompanionJob) []userns.Role {
	supervise := func(parent *wire.Conn) error { return runSupervisor(parent, job) }
	return []userns.Role{{Name: relayProgram, Main: runRelay}, {Name: supervisorRole, Main: supervise}, companionRole(job), sessionRole()}
}

// A supervisorConfig is sent with files: the lock, the container's output and input,
// the control, dial and publish sockets, and a listener for each port.
type supervisorConfig struct {
	Dir     string
	Network policy.Policy
	Ports   []gateway.Forward
	Sockets []driver.Socket
	// CompanionDir is that of the spec's Companion.
	CompanionDir string
}

// startRelay has the first process run a script and become the relay, and gives
// its streams to a new supervisor.
func (m *shellMachine) startRelay(ctx context.Context, spec driver.Spec, script string) error {
	d := supervisorConfig{spec.Dir, spec.Network, spec.Ports, spec.Sockets, spec.Companion.Dir}
	if spec.Publish {
		d.Sockets = append(slices.Clip(d.Sockets), driver.Socket{Source: filepath.Join(spec.Dir, publishSocket), Target: gateway.PublishSocket})
	}
	script += exports(guest.Env()) + "exec " + relayProgram
	for _, address := range d.addresses() {
		script += " " + shell.Quote(address)
	}
	// Spawned first, so that it starts up while the script runs.
	child, err := userns.Spawn(supervisorRole, 0, append(environ.ForSupervisor(), guest.Env()...))
	if err != nil {
		return err
	}
	m.supervisor = child
	if spec.Detachable {
		_ = cgroup.OutliveLogout(ctx, child.PID) // a manager that fails is no reason to have no box
	}
	defer context.AfterFunc(ctx, child.Conn.Close)()
	if _, err := m.runScript("{ " + script + "; }"); err != nil {
		return err
	}
	lock, err := state.LockForChild(filepath.Join(spec.Dir, relayLock))
	if err != nil {
		return err
	}
	files := []*os.File{lock, m.output, m.scripts}
	defer func() { wire.CloseAll(files) }()
	for _, name := range []string{controlSocket, dialSocket, publishSocket} {
		_ = os.Remove(filepath.Join(spec.Dir, name))
		listener, err := wire.Listen(filepath.Join(spec.Dir, name))
		if err != nil {
			return fmt.Errorf("start the box's supervisor: %w", err)
		}
		files = append(files, listener)
	}
	for _, port := range spec.Ports {
		files = append(files, port.Listener)
	}
	var problem string
	err = wire.Send(child.Conn, d, files...)
	if err == nil {
		problem, _, err = wire.Receive[string](child.Conn)
	}
	if err != nil || problem != "" {
		return fmt.Errorf("start the box's supervisor: %w", cmp.Or(err, errors.New(problem)))
	}
	return nil
}

// addresses are what the relay listens on.
func (d supervisorConfig) addresses() []string {
	addresses := []string{fmt.Sprint("127.0.0.1:", proxyPort)}
	for _, port := range d.Network.HostPorts {
		addresses = append(addresses, fmt.Sprint("127.0.0.1:", port))
	}
	for _, socket := range d.Sockets {
		addresses = append(addresses, socket.Target)
	}
	return addresses
}

// serve takes a connection that came to one of the addresses.
func (d supervisorConfig) serve(gw *gateway.Gateway, box net.Conn, index int) {
	ports := d.Network.HostPorts
	switch socket := index - 1 - len(ports); {
	case index == 0:
		gw.ServeProxied(box)
	case socket < 0:
		gw.ServeHostPort(box, ports[index-1])
	case socket < len(d.Sockets):
		if host, err := native.DialSocket(d.Sockets[socket].Source); err == nil {
			gateway.Join(box, host)
		}
	}
}

func runSupervisor(parent *wire.Conn, job driver.CompanionJob) error {
	d, files, err := wire.Receive[supervisorConfig](parent)
	if err != nil {
		return err
	}
	lock, output, input, control, dial, publish := files[0], files[1], files[2], files[3], files[4], files[5]
	defer lock.Close()
	gw := gateway.NewRelayed(d.Network)
	defer gw.Close()
	inbound := gateway.Inbound{Control: control, Publish: publish, Dial: relayOf(driver.Ref{Dir: d.Dir}).Dial}
	for i, port := range d.Ports {
		inbound.Forwards = append(inbound.Forwards, gateway.Forward{Port: port.Port, Listener: files[6+i]})
	}
	session, err := mux.Client(output, input, relayWindow)
	if err != nil {
		return wire.Send(parent, err.Error())
	}
	dials, err := net.FileListener(dial)
	if err == nil {
		err = gw.ServeInbound(inbound)
	}
	if err != nil {
		return wire.Send(parent, err.Error())
	}
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		<-terminated
		// The relay is not trusted to obey.
		time.AfterFunc(driver.ShutdownGrace+time.Second, func() { _ = session.Close() })
		_, _ = openStream(session, number(shutDown))
	}()
	_ = wire.Send(parent, "")
	companion := driver.Companion{Job: job, Dir: d.CompanionDir}
	defer companion.Finish()
	defer companion.Start()()
	go func() {
		// A parent that ends without detaching takes the box along.
		if _, _, err := wire.Receive[struct{}](parent); err != nil {
			_ = input.Close()
		}
	}()
	go gateway.ServeForward(dials, func() (net.Conn, error) { return openStream(session, nil) })
	go serveStreams(session, func(box net.Conn, index uint16) { d.serve(gw, box, int(index)) })
	<-session.CloseChan()
	return nil
}

func openStream(session *yamux.Session, first []byte) (net.Conn, error) {
	conn, err := session.Open()
	if err == nil {
		_, err = conn.Write(first)
	}
	return mux.Conn{Conn: conn}, err
}

func serveStreams(session *yamux.Session, serve func(conn net.Conn, number uint16)) {
	for listener := netutil.LimitListener(session, mostStreams); ; {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			var number uint16
			if binary.Read(conn, binary.BigEndian, &number) == nil {
				serve(mux.Conn{Conn: conn}, number)
			}
		}()
	}
}
