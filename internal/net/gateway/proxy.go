package gateway

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"paddock/internal/net/policy"
)

var errProxyDeclined = errors.New("the host's HTTPS_PROXY declined")

// tunnel reaches a destination through the proxy.
func tunnel(ctx context.Context, p policy.Proxy, t policy.Destination) (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	proxy := p.URLFor(t)
	switch proxy.Scheme {
	case "http":
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "80")))
	case "https":
		conn, err = new(tls.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "443")))
	default:
		return nil, errors.New("the host's HTTPS_PROXY is not an http or https URL")
	}
	if err != nil {
		return nil, errors.New("the host's HTTPS_PROXY cannot be reached")
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := askForTunnel(conn, proxy.User, policy.WithPort(t.Host(), t.Port)); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func askForTunnel(conn net.Conn, user *url.Userinfo, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	const longestReply = 64 << 10
	reply, err := http.ReadResponse(bufio.NewReader(io.LimitReader(byteByByte{conn}, longestReply)), request)
	switch {
	case err != nil:
		return errProxyDeclined
	case reply.StatusCode/100 != 2:
		return fmt.Errorf("%w with status %d", errProxyDeclined, reply.StatusCode)
	}
	return nil
}

// byteByByte keeps a buffer from reading past the proxy's reply, into a server's greeting.
type byteByByte struct{ io.Reader }

func (r byteByByte) Read(into []byte) (int, error) { return r.Reader.Read(into[:min(len(into), 1)]) }
