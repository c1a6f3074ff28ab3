package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/net/policy"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/wire"
)

func loopbacks() []netip.Addr {
	return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
}

// A Forward is a Port whose host side is open.
type Forward struct {
	policy.Port
	Listener *os.File `json:"-"`
}

// Listen opens the host's side of a port.
func Listen(p policy.Port) (Forward, error) {
	listener, err := listenOn(netip.AddrPortFrom(loopbacks()[0], p.Host))
	switch {
	case errors.Is(err, unix.EADDRINUSE):
		return Forward{}, fmt.Errorf("port %d of this machine is in use: free it, choose another, or give just %d to get a free one", p.Host, p.Box)
	case errors.Is(err, unix.EACCES):
		return Forward{}, fmt.Errorf("only root may open port %d of this machine: choose one from 1024 up", p.Host)
	case err != nil:
		return Forward{}, fmt.Errorf("open port %d of this machine: %w", p.Host, err)
	}
	err = portable.WithFD(listener, func(fd int) error {
		name, err := unix.Getsockname(fd)
		p.Host = addrPort(name).Port()
		return err
	})
	return Forward{p, listener}, err
}

func listenOn(address netip.AddrPort) (*os.File, error) {
	return familyOf(address.Addr()).socket(unix.SOCK_STREAM, 0, func(fd int) error {
		if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
			return err
		}
		if err := unix.Bind(fd, sockaddr(address)); err != nil {
			return err
		}
		return unix.Listen(fd, unix.SOMAXCONN)
	})
}

// A Dialer connects to a port on a box's loopback.
type Dialer func(port uint16) (net.Conn, error)

// DialLoopback connects to a port on either loopback address of the network
// namespace that socket makes blocking TCP sockets in.
func DialLoopback(port uint16, socket func(domain int) (*os.File, error)) (net.Conn, error) {
	var failure error
	for _, addr := range loopbacks() {
		file, err := socket(int(familyOf(addr).domain))
		if err != nil {
			return nil, cmp.Or(failure, err)
		}
		defer file.Close()
		conn, err := connect(file, netip.AddrPortFrom(addr, port))
		if err == nil {
			return conn, nil
		}
		failure = cmp.Or(failure, err)
	}
	return nil, fmt.Errorf("connect to port %d: %w", port, failure)
}

// connect takes a blocking TCP socket, which the caller closes.
func connect(socket *os.File, to netip.AddrPort) (net.Conn, error) {
	err := portable.WithFD(socket, func(fd int) (err error) {
		timeout := unix.NsecToTimeval(acceptTimeout.Nanoseconds())
		_ = unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &timeout)
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			err = unix.Connect(fd, sockaddr(to))
		}
		return err
	})
	if err != nil && !errors.Is(err, unix.EISCONN) {
		return nil, err
	}
	return net.FileConn(socket)
}

// ServeForward carries each connection of a listener to what dial gives, until
// the listener is closed.
func ServeForward(listener net.Listener, dial func() (net.Conn, error)) {
	serveEach(listener, func(outside net.Conn) {
		if inside, err := dial(); err == nil {
			Join(outside, inside)
		} else {
			abort(outside)
		}
	})
}

func serveEach(listener net.Listener, handle func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(10 * time.Millisecond) // out of descriptors, until some connection ends
		default:
			go handle(conn)
		}
	}
}

// forward carries the connections of f's listener into the box, until the gateway closes.
func (g *Gateway) forward(f Forward, dial Dialer) error {
	listener, err := g.listen(f.Listener)
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ports = append(g.ports, f.Port)
	go ServeForward(listener, func() (net.Conn, error) { return dial(f.Box) })
	return nil
}

// listen turns a file into a listener that closes with the gateway.
func (g *Gateway) listen(file *os.File) (net.Listener, error) {
	listener, err := wire.AsListener(file)
	if err == nil {
		g.closeLater(listener)
	}
	return listener, err
}

// addPort forwards a port of a running box, unless it is forwarded already.
func (g *Gateway) addPort(p policy.Port, dial Dialer) (policy.Port, error) {
	if err := checkOwn(p.Box, g.policy.HostPorts); err != nil {
		return p, err
	}
	if open, found := p.Among(g.Report().Ports); found {
		return open, nil
	}
	f, err := Listen(p)
	if err != nil {
		return p, err
	}
	return f.Port, g.forward(f, dial)
}
