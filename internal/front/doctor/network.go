package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"paddock/internal/driver"
	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
)

// probePath is where a box has this binary, since its image may have no client.
const probePath = "/paddock-probe"

func transports() []string { return []string{"udp", "tcp"} }

func probeName(transport string) string { return transport + ".doctor.invalid" }

// probeFlag is the hidden flag with which a doctor command calls probe.
const probeFlag = "probe"

// probe runs in a box, and asks that box's resolver for a name over each transport.
func probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, timeout/3)
	defer cancel()
	for _, transport := range transports() {
		resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, server string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, transport, server)
		}}
		_, err := resolver.LookupIP(ctx, "ip4", probeName(transport)+".")
		if answer, ok := errors.AsType[*net.DNSError](err); !ok || !answer.IsNotFound {
			return fmt.Errorf("the supervisor did not refuse a name over %s: %w", transport, err)
		}
	}
	return nil
}

// network sends TCP and UDP along the path of all egress, to the supervisor.
// The box is allowed no host, so nothing leaves this machine.
func (t *trial) network(ctx context.Context) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	spec := driver.Spec{Network: policy.New(policy.Allow), Mounts: []driver.Mount{{Source: self, Target: probePath, ReadOnly: true}}}
	err = t.inBox(ctx, spec, func(ctx context.Context, b driver.Box) error {
		if err := running(probePath, "doctor", "--"+probeFlag)(ctx, b); err != nil {
			return err
		}
		report, err := b.(driver.Connected).Report()
		for _, transport := range transports() {
			if err == nil && !slices.ContainsFunc(report.Ledger, func(e gateway.Entry) bool { return e.Address() == probeName(transport) }) {
				err = fmt.Errorf("the supervisor did not see the box's %s", transport)
			}
		}
		return err
	})
	if err != nil && t.booted {
		err = fmt.Errorf("%w\n%s", err, thisSystem().loadModules())
	}
	return "TCP, UDP and DNS reach the supervisor, which applies the policy", err
}
