package engine

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"
	"golang.org/x/net/netutil"

	"paddock/internal/driver"
	"paddock/internal/guest"
	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/environ"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// A box on a foreign kernel has no network but its loopback. This binary runs in
// it as a relay, and takes over as its first process: it listens there, and
// carries each connection over the container's own streams to a supervisor
// outside, which trusts nothing that it says. The box ends with those streams.
//
// A connection starts with a number: outwards, the index of the listener;
// inwards, the port to dial, which a byte answers if that worked, or shutDown.
const (
	relayProgram   = ourDir + "/relay"
	supervisorRole = "paddock-relay-supervisor"
	proxyPort      = 61080
	mostStreams    = 1024
	shutDown       = 0
	// The sockets in a box's folder.
	controlSocket = "supervisor.sock"
	dialSocket    = "dial.sock"
	doorSocket    = "door.sock"
)

// Roles lists the jobs for which the driver starts this binary again.
func Roles(job driver.CompanionJob) []userns.Role {
	supervise := func(parent *wire.Conn) error { return runSupervisor(parent, job) }
	return []userns.Role{{Name: relayProgram, Main: runRelay}, {Name: supervisorRole, Main: supervise}, companionRole(job)}
}

// proxyEnv points programs at the relay.
func proxyEnv(p policy.Policy) (env []string) {
	if p.Mode == policy.None || p.Mode == "" {
		return nil
	}
	proxy := fmt.Sprint("http://127.0.0.1:", proxyPort)
	for _, variable := range []string{"http_proxy=" + proxy, "https_proxy=" + proxy, "no_proxy=localhost,127.0.0.1,::1"} {
		name, value, _ := strings.Cut(variable, "=")
		env = append(env, variable, strings.ToUpper(name)+"="+value)
	}
	return append(env, "NODE_USE_ENV_PROXY=1")
}

// duties come with files: the lock, the container's output and input, the three
// sockets above, and a listener for each port.
type duties struct {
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
	d := duties{spec.Dir, spec.Network, spec.Ports, spec.Sockets, spec.Companion.Dir}
	if spec.Publish {
		d.Sockets = append(slices.Clip(d.Sockets), driver.Socket{Source: filepath.Join(spec.Dir, doorSocket), Target: gateway.PublishSocket})
	}
	script += exports(guest.Env()) + "exec " + relayProgram
	for _, address := range d.addresses() {
		script += " " + quote(address)
	}
	// It starts up meanwhile.
	child, err := userns.Spawn(supervisorRole, 0, append(environ.ForSupervisor(), guest.Env()...))
	if err != nil {
		return err
	}
	m.supervisor = child
	if spec.Detachable {
		_ = cgroup.Shelter(ctx, child.PID) // a manager that fails is no reason to have no box
	}
	defer context.AfterFunc(ctx, child.Conn.Close)()
	if _, err := m.tell("{ " + script + "; }"); err != nil {
		return err
	}
	lock, err := takeLock(spec.Ref, relayLock)
	files := []*os.File{lock, m.output, m.scripts}
	defer func() { wire.CloseAll(files) }()
	for _, name := range []string{controlSocket, dialSocket, doorSocket} {
		_ = os.Remove(filepath.Join(spec.Dir, name))
		listener, failure := wire.Listen(filepath.Join(spec.Dir, name))
		files, err = append(files, listener), cmp.Or(err, failure)
	}
	for _, port := range spec.Ports {
		files = append(files, port.Listener)
	}
	var problem string
	if err == nil {
		err = wire.Send(child.Conn, d, files...)
	}
	if err == nil {
		problem, _, err = wire.Receive[string](child.Conn)
	}
	if err != nil || problem != "" {
		return fmt.Errorf("start the box's supervisor: %w", cmp.Or(err, errors.New(problem)))
	}
	return nil
}

// addresses are what the relay listens on.
func (d duties) addresses() []string {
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
func (d duties) serve(gw *gateway.Gateway, box net.Conn, index int) {
	ports := d.Network.HostPorts
	switch socket := index - 1 - len(ports); {
	case index == 0:
		gw.ServeProxied(box)
	case socket < 0:
		gw.ServeHostPort(box, ports[index-1])
	case socket < len(d.Sockets):
		joinSocket(box, d.Sockets[socket].Source)
	}
}

func runSupervisor(parent *wire.Conn, job driver.CompanionJob) error {
	d, files, err := wire.Receive[duties](parent)
	if err != nil {
		return err
	}
	lock, output, input, control, dial, door := files[0], files[1], files[2], files[3], files[4], files[5]
	defer lock.Close()
	gw := gateway.NewRelayed(d.Network)
	defer gw.Close()
	inbound := gateway.Inbound{Control: control, Publish: door, Dial: relayOf(driver.Ref{Dir: d.Dir}).Dial}
	for i, port := range d.Ports {
		inbound.Forwards = append(inbound.Forwards, gateway.Forward{Port: port.Port, Listener: files[6+i]})
	}
	session, sessionErr := yamux.Client(duplex{output, input}, streamConfig())
	dials, listenErr := net.FileListener(dial)
	if err := cmp.Or(sessionErr, listenErr, gw.ServeInbound(inbound)); err != nil {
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

func joinSocket(box net.Conn, path string) {
	// A link there was planted since the path was approved.
	if real, _ := state.RealPath(path); real != path {
		return
	}
	if host, err := wire.DialStream(path); err == nil {
		gateway.Join(box, host)
	}
}

type duplex struct {
	io.Reader
	io.WriteCloser
}

func streamConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	// A paused or busy box is not a dead one.
	config.EnableKeepAlive, config.StreamCloseTimeout, config.StreamOpenTimeout, config.LogOutput = false, 0, 0, io.Discard
	return config
}

// A stream's Close ends only its sending.
type stream struct{ net.Conn }

func (s stream) CloseWrite() error { return s.Close() }

func openStream(session *yamux.Session, first []byte) (net.Conn, error) {
	conn, err := session.Open()
	if err == nil {
		_, err = conn.Write(first)
	}
	return stream{conn}, err
}

func number(n uint16) []byte { return binary.BigEndian.AppendUint16(nil, n) }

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
				serve(stream{conn}, number)
			}
		}()
	}
}

// runRelay listens on each of its arguments: a TCP address, or the path of a socket.
func runRelay(none *wire.Conn) error {
	none.Close()
	go reap()
	var listeners []net.Listener
	for _, address := range os.Args[1:] {
		listener, err := listenInBox(address)
		if err != nil {
			return err
		}
		listeners = append(listeners, listener)
	}
	_, readyErr := os.Stdout.WriteString(endOfAnswer)
	session, err := yamux.Server(duplex{os.Stdin, os.Stdout}, streamConfig())
	if err := cmp.Or(readyErr, err); err != nil {
		return err
	}
	for i, listener := range listeners {
		go gateway.ServeForward(listener, func() (net.Conn, error) { return openStream(session, number(uint16(i))) })
	}
	serveStreams(session, func(host net.Conn, port uint16) {
		if port == shutDown {
			guest.EndOthers(driver.ShutdownGrace)
			os.Exit(0)
		}
		if box, err := net.Dial("tcp", fmt.Sprint("localhost:", port)); err == nil {
			_, _ = host.Write([]byte{0})
			gateway.Join(host, box)
		}
	})
	return nil
}

// reap collects the box's orphans, and lets no signal end its first process.
func reap() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals)
	for {
		if pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
			<-signals
		}
	}
}

func listenInBox(address string) (net.Listener, error) {
	if !filepath.IsAbs(address) {
		return net.Listen("tcp", address)
	}
	_ = os.MkdirAll(filepath.Dir(address), 0o755)
	if info, err := os.Lstat(address); err == nil && info.Mode().Type() == os.ModeSocket {
		_ = os.Remove(address)
	}
	listener, err := net.Listen("unix", address)
	return listener, cmp.Or(err, os.Chmod(address, 0o666))
}

// A relay reaches the supervisor of a running box. It is a driver.Connected.
type relay struct {
	gateway.Client
	dir string
}

func relayOf(ref driver.Ref) relay {
	return relay{gateway.Client(filepath.Join(ref.Dir, controlSocket)), ref.Dir}
}

// Dial implements driver.Connected.
func (r relay) Dial(port uint16) (net.Conn, error) {
	if port == shutDown {
		return nil, fmt.Errorf("connect to port %d: nothing listens there", port)
	}
	conn, err := wire.DialStream(filepath.Join(r.dir, dialSocket))
	if err != nil {
		return nil, gateway.ErrNoSupervisor
	}
	_, _ = conn.Write(number(port))
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("connect to port %d: nothing listens there", port)
	}
	return conn, nil
}

// DialServer implements driver.Serving.
func (r relay) DialServer(container netip.Addr, port uint16) (net.Conn, error) {
	if container.IsValid() || port == proxyPort {
		return nil, fmt.Errorf("that address %w", gateway.ErrOutside)
	}
	if err := r.CheckOwn(port); err != nil {
		return nil, err
	}
	return r.Dial(port)
}

func (b shellBox) withRelay() driver.Box {
	return struct {
		shellBox
		relay
	}{b, relayOf(b.ref)}
}

func (m *shellMachine) withRelay() driver.Booted {
	return struct {
		*shellMachine
		relay
	}{m, relayOf(m.ref)}
}
