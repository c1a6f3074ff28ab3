package ingress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"paddock/internal/sys/refusal"
)

// A frontend is an ingress that listens. Its spec never changes: a change opens
// another frontend.
type frontend struct {
	parsedSpec
	service *Service
	origins map[string]*proxy // of the static routes
	close   func()

	mu                        sync.Mutex
	badRecord, badCertificate error
}

func (p *parsedSpec) listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", p.listenAddress())
	switch {
	case err == nil:
		p.recordPort(listener.Addr().(*net.TCPAddr).Port)
		return listener, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, refusal.New(`ingress %s: %s is in use: free it, or set listenPort to another port or "auto"`, p.name, p.listenAddress())
	case errors.Is(err, syscall.EACCES):
		return nil, refusal.New("ingress %s: only root may listen on %s: choose a port from 1024 up, or lower the sysctl net.ipv4.ip_unprivileged_port_start", p.name, p.listenAddress())
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return nil, refusal.New("ingress %s: listenHost %s is not an address of this machine", p.name, p.ListenHost)
	}
	return nil, fmt.Errorf("ingress %s: %w", p.name, err)
}

// serve starts a frontend on the listener, which closes with it.
func (s *Service) serve(p parsedSpec, listener net.Listener) *frontend {
	ctx, cancel := context.WithCancel(s.ctx)
	f := &frontend{parsedSpec: p, service: s, origins: map[string]*proxy{}}
	for label, origin := range p.statics {
		f.origins[label] = staticProxy(origin)
	}
	server := &http.Server{
		Handler: f, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		// Ending ctx also ends the WebSockets, which Close leaves alone.
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    discardLog(),
	}
	f.close = func() { cancel(); _ = server.Close(); _ = listener.Close() }
	if p.Driver == driverHTTP {
		go func() { _ = server.Serve(listener) }()
		return f
	}
	report := func(slot *error, err error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		*slot = err
	}
	var err error
	if server.TLSConfig, err = p.manageCertificate(ctx, s.certificatesDir(), func(err error) { report(&f.badCertificate, err) }); err != nil {
		report(&f.badCertificate, err)
	}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	if !p.recordSet {
		s.dnsUpdates.Go(func() {
			_, err := p.dns.ensure(ctx, p.record)
			report(&f.badRecord, err)
		})
	}
	return f
}

// backgroundError is the last failure to get the certificate or to set the DNS record.
func (f *frontend) backgroundError() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return cmp.Or(f.badCertificate, f.badRecord)
}

func (f *frontend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	label := f.labelOf(r.Host)
	if origin := f.origins[label]; origin != nil {
		origin.forward(w, r, f.Scheme)
		return
	}
	route := f.service.route(f.name, label)
	if route == nil {
		explain(w, http.StatusNotFound, "No workspace has this URL. It may have been revoked.")
	} else if f.Access != accessLink || f.admit(w, r, route) {
		route.forward(w, r, f.Scheme)
	}
}

// explain sends the visitor a page of the ingress's own, in place of a server's reply.
func explain(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, text, status)
}

// verify returns what it found in order, up to the first failure.
func (f *frontend) verify(ctx context.Context) (found []string, err error) {
	dialer, health := &net.Dialer{}, "http://"+f.listenAddress()+"/"
	if f.Driver == DriverCaddy {
		if err := f.dns.compare(ctx, f.record); err != nil {
			return nil, err
		}
		found, health = []string{fmt.Sprintf("%s is %s", f.record.Name, f.record)}, f.origin(healthLabel)+"/"
	}
	if len(f.DNSResolvers) > 0 {
		dialer.Resolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, f.DNSResolvers[0])
		}}
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, health, nil)
	if err != nil {
		return found, err
	}
	response, err := (&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return found, errors.Join(fmt.Errorf("reach %s: %w", health, err), f.backgroundError())
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError {
		return found, fmt.Errorf("%s answered %s", health, response.Status)
	}
	found = append(found, health+" answers")
	if response.TLS != nil {
		found = append(found, "its certificate is valid until "+response.TLS.PeerCertificates[0].NotAfter.Format(time.RFC3339))
	}
	return found, nil
}
