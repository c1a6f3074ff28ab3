package secret

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"paddock/internal/sys/authority"
)

const handshakeTimeout = time.Minute

// An Interceptor terminates and relays the HTTPS connections of one box to the hosts of its secrets.
type Interceptor struct {
	authority Authority
	mask      mask
	sessions  tls.ClientSessionCache
	roots     func() *x509.CertPool
}

// NewInterceptor returns an Interceptor that masks all of the box's secrets, whoever replies.
func NewInterceptor(signer Authority, all []Secret) *Interceptor {
	return &Interceptor{authority: signer, mask: newMask(all), sessions: tls.NewLRUClientSessionCache(0), roots: sync.OnceValue(hostRoots)}
}

// hostRoots returns the authorities that the box would trust if it dialled the server itself.
func hostRoots() *x509.CertPool {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(authority.PEM(authority.OfHost(func(string) {}).All()...))
	return roots
}

// A Route is where one connection goes.
type Route struct {
	Host    string
	Secrets []Secret // those that Host may be sent
	Dial    func(context.Context) (net.Conn, error)
	// Misdirected is told of a request that named another host, and Failed of one that got no reply.
	Misdirected func(host string)
	Failed      func(reason string)
}

// Serve answers a TLS connection of the box until it is closed. The only replies
// of its own making are refusals: whatever else goes wrong at the server
// reaches the box as the same kind of failure.
func (i *Interceptor) Serve(box net.Conn, route Route) {
	defer box.Close()
	secured := i.authority.Answer(box, route.Host, "h2", "http/1.1")
	if secured.Handshake() != nil {
		return
	}
	if secured.ConnectionState().NegotiatedProtocol == "h2" {
		i.serveHTTP2(secured, route)
	} else {
		i.serveHTTP1(secured, route)
	}
}

func (i *Interceptor) clientConfig(route Route) *tls.Config {
	return &tls.Config{ServerName: route.Host, ClientSessionCache: i.sessions, RootCAs: i.roots()}
}

// A refusal is a reply of the supervisor's own.
type refusal struct {
	status int
	text   string
}

// checkHost refuses a request for another host. A shared front end would pass
// the secret to whichever site the request names.
func (route Route) checkHost(request *http.Request) *refusal {
	host := (&url.URL{Host: request.Host}).Hostname()
	isOurs := strings.EqualFold(strings.TrimSuffix(host, "."), route.Host)
	if isOurs && request.Method != http.MethodConnect && request.URL.Opaque == "" {
		return nil
	}
	route.Misdirected(host)
	return &refusal{http.StatusForbidden, "paddock: this connection is for " + route.Host + " only"}
}

// report records why a request got no reply, in its own words, because an error
// may quote the server. It returns nil if the box would have met the same
// failure without us.
func (route Route) report(err error) *refusal {
	var reason string
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		reason = "this machine does not trust the server's certificate"
	case errors.Is(err, errUnmaskable):
		reason = errUnmaskable.Error()
	default:
		route.Failed("the server gave no valid reply")
		return nil
	}
	route.Failed(reason)
	return &refusal{http.StatusBadGateway, "paddock: " + route.Host + ": " + reason}
}

// prepare makes the only changes to a request's headers.
func (route Route) prepare(request *http.Request) {
	limitEncodings(request)
	request.Header.Del("Sec-WebSocket-Extensions") // compression
	reveal(request.Header, route.Secrets)
}
