package gateway

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"

	"golang.org/x/sys/unix"

	"paddock/internal/net/policy"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/wire"
)

// ServeHostPort joins a connection of the box to one of its host ports.
func (g *Gateway) ServeHostPort(box net.Conn, port uint16) {
	if r, err := g.connectToHost(port); err == nil {
		defer r.close()
		r.serve(box, func() {})
	}
}

// ServeProxied answers one request to an HTTP proxy.
func (g *Gateway) ServeProxied(box net.Conn) {
	const longestHead = 1 << 20
	limited := &io.LimitedReader{R: box, N: longestHead}
	input := bufio.NewReader(limited)
	request, err := http.ReadRequest(input)
	if err != nil {
		return
	}
	limited.N = 1<<63 - 1
	r, err := g.connectURL(request)
	if err != nil {
		declineRequest(box, request, err)
		return
	}
	defer r.close()
	// The relay peeks at the box's first byte, so it needs a real socket and not our buffer.
	ours, theirs, err := socketPair()
	if err != nil {
		return
	}
	go func() {
		defer theirs.Close()
		r.serve(theirs, func() {})
	}()
	if request.Method == http.MethodConnect {
		_, _ = io.WriteString(box, "HTTP/1.1 200 OK\r\n\r\n")
	}
	join(box, ours, func() error { return passOn(ours, request, input) }, func() error { return copyConn(box, ours, nil) })
}

// passOn sends what the box says, as its server expects it.
func passOn(to io.Writer, request *http.Request, rest io.Reader) error {
	if request.Method != http.MethodConnect {
		request.Header.Del("Proxy-Connection")
		request.Header.Del("Proxy-Authorization")
		if _, given := request.Header["User-Agent"]; !given {
			request.Header.Set("User-Agent", "") // or Go would add its own
		}
		// The client's next request may be for another host.
		request.Close = request.Header.Get("Upgrade") == ""
		if request.Close {
			request.Header.Del("Connection")
		}
		if request.Write(to) != nil {
			return errReceiverGone
		}
		if request.Close {
			to = io.Discard
		}
	}
	if _, err := io.Copy(to, rest); err != nil {
		return errReceiverGone
	}
	return nil
}

func (g *Gateway) connectURL(request *http.Request) (*relay, error) {
	t, err := requestedDestination(request.URL, request.Method == http.MethodConnect)
	if err != nil {
		return nil, err
	}
	if g.policy.IsAlias(t.Name) {
		t = policy.Destination{Addr: policy.AliasAddress(), Port: t.Port}
	}
	return g.connectTo(t)
}

func requestedDestination(address *url.URL, tunnel bool) (t policy.Destination, err error) {
	if !tunnel && address.Scheme != "http" {
		return t, errors.New("this proxy takes http:// addresses and CONNECT")
	}
	if t.Port, err = policy.ParsePort(cmp.Or(address.Port(), "80")); err != nil {
		return t, err
	}
	if addr, err := netip.ParseAddr(address.Hostname()); err == nil {
		t.Addr = addr.Unmap().WithZone("")
	} else if t.Name = policy.NormalName(address.Hostname()); !policy.ValidName(t.Name) {
		return t, errors.New("that is not a host's name")
	}
	return t, nil
}

func declineRequest(box io.Writer, request *http.Request, cause error) {
	status, text := http.StatusBadGateway, fmt.Sprintf("dabs: %s: %v\n", request.Host, cause)
	if errors.As(cause, new(refusal)) {
		status = http.StatusForbidden
	}
	_ = textReply(status, text).Write(box)
}

func socketPair() (ours, theirs net.Conn, err error) {
	fds, err := portable.SocketPair(unix.SOCK_STREAM)
	if err != nil {
		return nil, nil, err
	}
	ours, oursErr := wire.AsStream(os.NewFile(uintptr(fds[0]), "box"))
	theirs, theirsErr := wire.AsStream(os.NewFile(uintptr(fds[1]), "box"))
	return ours, theirs, cmp.Or(oursErr, theirsErr)
}
