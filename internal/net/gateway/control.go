package gateway

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
	"paddock/internal/sys/wire"

	"paddock/internal/net/policy"
)

// A Report is the state of a box's network.
type Report struct {
	Rules  policy.Rules  `json:"rules"`
	Ledger []Entry       `json:"ledger"`
	Ports  []policy.Port `json:"ports"`
	// Unwatched says that the box's connections pass no gateway, so the ledger is empty.
	Unwatched bool `json:"unwatched,omitempty"`
}

// Report returns the state of the network now.
func (g *Gateway) Report() Report {
	g.mu.Lock()
	defer g.mu.Unlock()
	return Report{Rules: *g.rules.Load(), Ledger: g.ledger.entries(), Ports: slices.Clone(g.ports)}
}

// Inbound is what reaches a gateway other than the box's own traffic.
type Inbound struct {
	Control  *os.File // a Unix listener for Clients, out of the box's reach
	Publish  *os.File // a Unix listener in the box, if it may publish services
	Forwards []Forward
	Dial     Dialer
}

// ServeInbound takes the files over and returns at once.
func (g *Gateway) ServeInbound(in Inbound) error {
	g.closeLater(in.Control)
	go g.watch(in.Control, func(listener int) error {
		fd, _, err := portable.Accept(listener)
		if err == nil {
			go g.obey(wire.FromFD(fd), in.Dial)
		}
		return err
	})
	var failures error
	for _, f := range in.Forwards {
		failures = errors.Join(failures, g.forward(f, in.Dial))
	}
	if in.Publish != nil {
		failures = errors.Join(failures, g.serveDoor(in.Publish))
	}
	return failures
}

// An order asks for one thing. An empty one asks for a report.
type order struct {
	Allow     *policy.Pattern
	Forward   *policy.Port
	Services  bool
	HostPorts bool
}

type outcome struct {
	Error     string
	Report    Report
	Port      policy.Port
	Services  []Service
	HostPorts []uint16
}

func (g *Gateway) obey(conn *wire.Conn, dial Dialer) {
	defer conn.Close()
	var result outcome
	o, _, err := wire.Receive[order](conn)
	switch {
	case err != nil:
	case o.Allow != nil:
		err = g.allow(*o.Allow)
	case o.Forward != nil:
		result.Port, err = g.addPort(*o.Forward, dial)
	case o.HostPorts:
		result.HostPorts = g.policy.HostPorts
	case o.Services:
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

func (r Client) call(o order) (outcome, error) {
	conn, err := wire.Dial(string(r))
	if errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, unix.ENOENT) {
		return outcome{}, ErrNoSupervisor
	} else if err != nil {
		return outcome{}, err
	}
	defer conn.Close()
	if err := wire.Send(conn, o); err != nil {
		return outcome{}, err
	}
	result, _, err := wire.Receive[outcome](conn)
	if errors.Is(err, io.EOF) {
		err = ErrNoSupervisor
	} else if result.Error != "" {
		err = errors.New(result.Error)
	}
	return result, err
}

// Report returns the state of the network now.
func (r Client) Report() (Report, error) {
	result, err := r.call(order{})
	return result.Report, err
}

// Services lists what the box publishes.
func (r Client) Services() ([]Service, error) {
	result, err := r.call(order{Services: true})
	return result.Services, err
}

// CheckOwn gives ErrOutside for a port of the box that leads to the host.
func (r Client) CheckOwn(port uint16) error {
	result, err := r.call(order{HostPorts: true})
	return cmp.Or(err, checkOwn(port, result.HostPorts))
}

// Allow adds a pattern to an allow-list, or takes it off a deny-list.
func (r Client) Allow(p policy.Pattern) error {
	_, err := r.call(order{Allow: &p})
	return err
}

// Forward opens a port, and returns it with the host's side filled in.
func (r Client) Forward(p policy.Port) (policy.Port, error) {
	result, err := r.call(order{Forward: &p})
	return result.Port, err
}
