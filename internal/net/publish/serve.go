package publish

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net"
	"net/http"
	"net/url"
	"slices"
	"syscall"
	"time"

	"paddock/internal/net/gateway"
)

// IndexAddress serves a page that lists the services.
const IndexAddress = "127.0.0.1:28080"

const pollInterval = 500 * time.Millisecond

// A Server forwards the address of each service to its box.
type Server struct {
	Dir    string
	Offers func() ([]Offer, error)
	// Ready is called once the index is up, and Opened for each service as it
	// appears, with the error if its address is taken.
	Ready  func()
	Opened func(Listing, error)
}

// A route is one offer on one address.
type route struct {
	host, instance string
	port           uint16
}

// Run serves until ctx ends.
func (s Server) Run(ctx context.Context) error {
	index, err := net.Listen("tcp", IndexAddress)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s is in use: `dabs services serve` is probably running already", IndexAddress)
	} else if err != nil {
		return err
	}
	defer index.Close()
	go func() { _ = http.Serve(index, http.HandlerFunc(s.writeIndex)) }()
	s.Ready()
	listeners := map[route]net.Listener{}
	defer s.follow(listeners, nil)
	for {
		offers, err := s.Offers()
		if err != nil {
			return err
		}
		listings, err := assignAddresses(s.Dir, offers)
		if err != nil {
			return err
		}
		s.follow(listeners, listings)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pollInterval):
		}
	}
}

// follow makes the listeners match the listings. A nil one has failed, and been reported.
func (s Server) follow(listeners map[route]net.Listener, listings []Listing) {
	wanted := map[route]Listing{}
	for _, l := range listings {
		if l.State != Conflict {
			wanted[route{l.Host, l.Instance, l.Port}] = l
		}
	}
	for r, listener := range listeners {
		if _, still := wanted[r]; !still {
			delete(listeners, r)
			if listener != nil {
				_ = listener.Close()
			}
		}
	}
	for r, l := range wanted {
		current, tried := listeners[r]
		if current != nil {
			continue
		}
		listener, err := net.Listen("tcp", l.Host)
		listeners[r] = listener
		if err == nil {
			go gateway.ServeForward(listener, func() (net.Conn, error) { return l.Dial(l.Port) })
		}
		if err == nil || !tried {
			s.Opened(l, err)
		}
	}
}

func (s Server) writeIndex(w http.ResponseWriter, r *http.Request) {
	// A web page could otherwise read the list, through a name of its own that leads here.
	if !slices.Contains([]string{"127.0.0.1", "localhost"}, (&url.URL{Host: r.Host}).Hostname()) {
		http.Error(w, "open http://"+IndexAddress, http.StatusForbidden)
		return
	}
	offers, err := s.Offers()
	listings, listErr := List(s.Dir, offers)
	if err = errors.Join(err, listErr); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	fmt.Fprint(w, `<!doctype html><html lang="en"><title>dabs services</title><meta name="color-scheme" content="light dark">
<style>body{font:16px system-ui;margin:2em}th,td{padding:.3em 2em .3em 0;text-align:left}</style><h1>Services</h1>
`)
	if len(listings) == 0 {
		fmt.Fprintln(w, "<p>None yet. Run <code>forward publish NAME --type webui --port PORT</code> in a box whose recipe has <code>publish: true</code>.")
		return
	}
	fmt.Fprintln(w, "<table><tr><th>Name<th>Box<th>Address<th>State")
	for _, l := range listings {
		address := html.EscapeString(l.Host)
		if l.Type == "webui" && address != "" {
			address = fmt.Sprintf(`<a href="http://%s/">%[1]s</a>`, address)
		}
		fmt.Fprintf(w, "<tr><td>%s<td>%s<td>%s<td>%s\n", html.EscapeString(l.Name), html.EscapeString(l.Box), address, l.State)
	}
	fmt.Fprintln(w, "</table>")
}
