package gateway

import (
	"errors"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"paddock/internal/net/policy"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/wire"
)

// A Report is the state of a box's network.
type Report struct {
	Rules  policy.Rules  `json:"rules"`
	Ledger []Entry       `json:"ledger"`
	Ports  []policy.Port `json:"ports"`
	// Denied is what the gateway has added, or would have added, to a Journal's list.
	Denied []string `json:"denied,omitempty"`
	// Quiet is that of the policy.
	Quiet []policy.Pattern `json:"quiet,omitempty"`
	// Unwatched says that the box's connections pass no gateway, so the ledger is empty.
	Unwatched bool `json:"unwatched,omitempty"`
}

// Report returns the state of the network now.
func (g *Gateway) Report() Report {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.recorder.mu.Lock()
	defer g.recorder.mu.Unlock()
	return Report{Rules: *g.rules.Load(), Ledger: g.ledger.entries(), Ports: slices.Clone(g.ports), Denied: slices.Clone(g.recorder.denied), Quiet: g.policy.Quiet}
}

// Inbound is what reaches a gateway other than the box's own traffic.
type Inbound struct {
	Control  *os.File // a Unix listener for Clients, out of the box's reach
	Publish  *os.File // a Unix listener in the box, if it may publish services
	Forwards []Forward
	Dial     Dialer
}

// ServeInbound serves the listeners in the background. They close with the gateway.
func (g *Gateway) ServeInbound(in Inbound) error {
	g.closeLater(in.Control)
	go g.watch(in.Control, func(listener int) error {
		fd, _, err := portable.Accept(listener)
		if err == nil {
			go g.serveControl(wire.FromFD(fd), in.Dial)
		}
		return err
	})
	var failures error
	for _, f := range in.Forwards {
		err := g.forward(f, in.Dial)
		failures = errors.Join(failures, err)
	}
	if in.Publish != nil {
		err := g.servePublishing(in.Publish)
		failures = errors.Join(failures, err)
	}
	return failures
}

// A command asks for one thing. An empty one asks for a report.
type command struct {
	Allow     *policy.Pattern
	Forward   *policy.Port
	Services  bool
	HostPorts bool
}

type response struct {
	Error     string
	Report    Report
	Port      policy.Port
	Services  []Service
	HostPorts []uint16
}

func (g *Gateway) serveControl(conn *wire.Conn, dial Dialer) {
	defer conn.Close()
	var result response
	c, _, err := wire.Receive[command](conn)
	switch {
	case err != nil:
	case c.Allow != nil:
		err = g.allow(*c.Allow)
	case c.Forward != nil:
		result.Port, err = g.addPort(*c.Forward, dial)
	case c.HostPorts:
		result.HostPorts = g.policy.HostPorts
	case c.Services:
		g.mu.Lock()
		result.Services = slices.Clone(g.services)
		g.mu.Unlock()
	default:
		result.Report = g.Report()
	}
	if err != nil {
		result.Error = err.Error()
	}
	_ = wire.Send(conn, result)
}

func (g *Gateway) allow(p policy.Pattern) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	rules, err := g.rules.Load().Widened(p)
	if err == nil {
		g.rules.Store(&rules)
	}
	return err
}

// ErrNoSupervisor means that nothing carries a box's network any more.
var ErrNoSupervisor = errors.New("the box's supervisor is gone, so it has no network: remove the box and boot a new one")

// A Client is the path of a gateway's control socket, in any process of its user.
type Client string

func (socket Client) call(c command) (response, error) {
	conn, err := wire.Dial(string(socket))
	if errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, unix.ENOENT) {
		return response{}, ErrNoSupervisor
	} else if err != nil {
		return response{}, err
	}
	defer conn.Close()
	if err := wire.Send(conn, c); err != nil {
		return response{}, err
	}
	result, _, err := wire.Receive[response](conn)
	if errors.Is(err, io.EOF) {
		err = ErrNoSupervisor
	} else if result.Error != "" {
		err = errors.New(result.Error)
	}
	return result, err
}

func (socket Client) Report() (Report, error) {
	result, err := socket.call(command{})
	return result.Report, err
}

// Services lists what the box publishes.
func (socket Client) Services() ([]Service, error) {
	result, err := socket.call(command{Services: true})
	return result.Services, err
}

// CheckOwn gives ErrOutside for a port of the box that leads to the host.
func (socket Client) CheckOwn(port uint16) error {
	result, err := socket.call(command{HostPorts: true})
	if err != nil {
		return err
	}
	return checkOwn(port, result.HostPorts)
}

// Allow adds a pattern to an allow-list, or takes it off a deny-list.
func (socket Client) Allow(p policy.Pattern) error {
	_, err := socket.call(command{Allow: &p})
	return err
}

// Forward opens a port, and returns it with the host's side filled in.
func (socket Client) Forward(p policy.Port) (policy.Port, error) {
	result, err := socket.call(command{Forward: &p})
	return result.Port, err
}
