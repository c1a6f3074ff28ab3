// Package gateway is a box's only way out. Capture, inside the box's network
// namespace, hands its traffic to sockets; Serve, outside, carries it under a
// policy.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/net/buffers"
	"paddock/internal/net/policy"
	"paddock/internal/net/secret"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/wire"
)

// filesPerFamily counts a TCP listener, a UDP socket and a raw socket.
const filesPerFamily = 3

// A Gateway carries one box's traffic.
type Gateway struct {
	policy      policy.Policy
	rules       atomic.Pointer[policy.Rules] // the policy's, as widened since
	files       []*os.File
	ctx         context.Context
	cancel      context.CancelFunc
	routes      hostRoutes
	names       nameTable
	ledger      ledger
	recorder    recorder
	interceptor func() *secret.Interceptor
	// unsent counts what the box has handed over and may still be on its way out.
	unsent    atomic.Int64
	questions atomic.Int64

	mu        sync.Mutex
	pending   map[flow]pendingConn
	sessions  map[flow]*udpSession
	ports     []policy.Port
	services  []Service
	listeners []io.Closer
}

// NewRelayed returns a gateway that captures nothing. The caller brings each
// connection to ServeProxied or ServeHostPort, and the same rules then apply.
func NewRelayed(p policy.Policy) *Gateway {
	g := &Gateway{policy: p, pending: map[flow]pendingConn{}, sessions: map[flow]*udpSession{}}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.rules.Store(&policy.Rules{Mode: p.Mode, Patterns: p.Patterns})
	g.interceptor = sync.OnceValue(g.newInterceptor)
	return g
}

// Serve starts to carry the traffic of the box that Capture gave files for. It
// returns at once, and takes the files over.
func Serve(p policy.Policy, files []*os.File) (*Gateway, error) {
	var handlers []func(fd int) error
	g := NewRelayed(p)
	g.files = files
	for range familiesOf(p) {
		handlers = append(handlers, g.acceptConnection, g.receiveDatagram, nil)
	}
	if p.HasEgress() {
		handlers = append(handlers, g.receiveSYN)
	}
	if forHost := len(files) - len(handlers); forHost < len(p.HostPorts) || forHost > len(loopbacks())*len(p.HostPorts) {
		g.Close()
		return nil, fmt.Errorf("the box's network came as %d files, which does not fit its policy", len(files))
	}
	for i, file := range files {
		if i >= len(handlers) {
			go g.watch(file, g.acceptForHost)
		} else if handlers[i] != nil {
			go g.watch(file, handlers[i])
		}
	}
	return g, nil
}

// Drain waits until what a stopped box sent last has left this process, as a
// kernel would go on sending for a program that has exited. With nothing on
// its way it returns at once.
func (g *Gateway) Drain() {
	const timeout = 2 * time.Second
	for start := time.Now(); time.Since(start) < timeout; time.Sleep(200 * time.Microsecond) {
		if !g.hasQueued() && g.unsent.Load() == 0 {
			return
		}
	}
}

func (g *Gateway) hasQueued() bool {
	var sockets []unix.PollFd
	for _, file := range g.files {
		_ = portable.WithFD(file, func(fd int) error {
			sockets = append(sockets, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
			return nil
		})
	}
	ready, err := unix.Poll(sockets, 0)
	return ready > 0 || errors.Is(err, unix.EINTR)
}

// Close cuts the box off.
func (g *Gateway) Close() {
	g.cancel()
	wire.CloseAll(g.files)
	g.routes.close()
	g.save(true)
	g.mu.Lock()
	listeners := g.listeners
	g.mu.Unlock()
	for _, listener := range listeners {
		_ = listener.Close()
	}
}

func (g *Gateway) closeLater(listener io.Closer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.listeners = append(g.listeners, listener)
}

// watch calls take for each thing that arrives on a socket, until it is closed.
func (g *Gateway) watch(socket *os.File, take func(fd int) error) {
	raw, err := socket.SyscallConn()
	for err == nil {
		err = raw.Read(func(fd uintptr) bool {
			g.unsent.Add(1)
			defer g.unsent.Add(-1)
			err := take(int(fd))
			if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
				time.Sleep(10 * time.Millisecond) // until some connection ends
			}
			return !errors.Is(err, unix.EAGAIN)
		})
	}
}

// sending counts something as on its way out until done is first called.
func (g *Gateway) sending() (done func()) {
	g.unsent.Add(1)
	return sync.OnceFunc(func() { g.unsent.Add(-1) })
}

// inject sends a packet inside the box. Like any packet, it may be lost.
func (g *Gateway) inject(to netip.Addr, packet []byte) {
	raw := filesPerFamily - 1
	if to.Is6() {
		raw += filesPerFamily
	}
	_ = portable.WithFD(g.files[raw], func(fd int) error { return unix.Sendto(fd, packet, 0, sockaddr(netip.AddrPortFrom(to, 0))) })
}

// receive reads one packet and passes it to use, which must not keep it. No
// buffer is held while a socket is quiet.
func receive(fd int, use func(packet, control []byte, from unix.Sockaddr)) error {
	if _, _, err := unix.Recvfrom(fd, nil, unix.MSG_PEEK); err != nil {
		return err
	}
	packet := buffers.Pool.Get()
	defer buffers.Pool.Put(packet)
	control := make([]byte, 64)
	size, controlSize, _, from, err := unix.Recvmsg(fd, packet, control, 0)
	if err == nil {
		use(packet[:size], control[:controlSize], from)
	}
	return err
}
