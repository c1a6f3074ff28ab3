package ingress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"paddock/internal/driver"
	"paddock/internal/net/gateway"
	"paddock/internal/sys/refusal"
)

// Workspaces is the way into workspaces. Both methods give driver.ErrGone for
// one that is not running.
type Workspaces interface {
	Open(workspace string) (driver.Serving, error)
	// Output runs a command in the workspace.
	Output(ctx context.Context, workspace string, argv ...string) ([]byte, error)
}

// A Target is a server in a workspace.
type Target struct {
	// Containers is empty for the workspace itself, or names a nested container
	// and perhaps one inside that.
	Containers []string `json:"containers"`
	Port       int      `json:"port"`
	Protocol   string   `json:"protocol"`
}

func (t Target) String() string {
	return fmt.Sprintf("%s://%s:%d", t.Protocol, cmp.Or(strings.Join(t.Containers, "/"), "workspace"), t.Port)
}

func (t Target) equal(other Target) bool {
	return t.Port == other.Port && t.Protocol == other.Protocol && slices.Equal(t.Containers, other.Containers)
}

func (t Target) checked() (Target, error) {
	t.Protocol, t.Containers = cmp.Or(t.Protocol, "http"), append([]string{}, t.Containers...)
	switch {
	case !isPort(t.Port):
		return t, refusal.New("the target's port must be from 1 to 65535, not %d", t.Port)
	case t.Protocol != "http" && t.Protocol != "https":
		return t, refusal.New("the target's protocol must be http or https, not %q", t.Protocol)
	case len(t.Containers) > 2:
		return t, refusal.New("a target names at most two containers: a nested one, and one inside that")
	}
	for _, name := range t.Containers {
		if name == "" || len(name) > 255 || strings.ContainsFunc(strings.ToLower(name), func(r rune) bool { return outsideLabel(r) && r != '_' && r != '.' }) {
			return t, refusal.New("invalid container name %q: give the name of a container or Compose service in the workspace", name)
		}
	}
	return t, nil
}

const (
	lookupTimeout = 30 * time.Second
	// endpointTTL is how long a container's address is believed: once the
	// container is gone, the engine gives that address to the next one.
	endpointTTL = 2 * time.Second
)

// An endpoint is where a target listens now. No address is the workspace itself.
type endpoint struct {
	address netip.Addr
	port    uint16
}

// An upstream finds and dials one target.
type upstream struct {
	Target
	workspaces Workspaces
	workspace  string
	box        atomic.Pointer[driver.Serving]

	mu       sync.Mutex
	endpoint endpoint
	failure  error
	found    time.Time
}

func (d *upstream) dial(ctx context.Context) (net.Conn, error) {
	at, err := d.locate(ctx)
	if err != nil {
		return nil, err
	}
	// Finding the box takes about as long as connecting, so the last one is tried first.
	if last := d.box.Load(); last != nil {
		if conn, err := (*last).DialServer(at.address, at.port); err == nil {
			return conn, nil
		}
		d.box.Store(nil)
	}
	box, err := d.workspaces.Open(d.workspace)
	if err != nil {
		return nil, err
	}
	conn, err := box.DialServer(at.address, at.port)
	if err == nil {
		d.box.Store(&box)
	}
	return conn, err
}

// locate remembers failures too, so that visitors cannot keep the engine busy.
func (d *upstream) locate(ctx context.Context) (endpoint, error) {
	if len(d.Containers) == 0 {
		return endpoint{port: uint16(d.Port)}, nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.found) > endpointTTL || errors.Is(d.failure, driver.ErrGone) {
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		d.endpoint, d.failure = d.findContainer(ctx)
		d.found = time.Now()
	}
	return d.endpoint, d.failure
}

// explain tells a visitor why the target did not answer. Errors of the host
// are left out: they may name its paths.
func (d *upstream) explain(err error) string {
	switch {
	case errors.Is(err, driver.ErrGone):
		return fmt.Sprintf("Workspace %s is stopped. `dim workspace start %[1]s` starts it, and this URL stays the same.", d.workspace)
	case refusal.Is(err), errors.Is(err, gateway.ErrOutside):
		return fmt.Sprintf("Workspace %s cannot serve this URL: %v.", d.workspace, err)
	case !errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Sprintf("The server on port %d in workspace %s gave no valid %s reply.", d.Port, d.workspace, strings.ToUpper(d.Protocol))
	case len(d.Containers) > 0:
		return fmt.Sprintf("Nothing listens on port %d of %s in workspace %s. A server in a container must listen on 0.0.0.0.", d.Port, strings.Join(d.Containers, "/"), d.workspace)
	}
	return fmt.Sprintf("Nothing listens on port %d in workspace %s. Start the server there, and load this page again.", d.Port, d.workspace)
}
