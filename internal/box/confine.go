package box

import (
	"context"
	"fmt"
	"strings"

	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/authority"
	"paddock/internal/sys/state"
)

// checkConfinement refuses mounts in the way of ours, and secrets that the box could read.
func (p *Plan) checkConfinement() error {
	if err := p.checkOverlaps(); err != nil {
		return p.fault(p.Position, err)
	}
	return p.checkSecretFiles()
}

func (p *Plan) checkOverlaps() error {
	var targets []string
	for _, s := range p.sources {
		targets = append(targets, s.target)
	}
	for _, s := range p.sockets {
		targets = append(targets, s.target)
	}
	inUse := p.Publish || len(p.Secrets) > 0
	for _, target := range targets {
		for _, ours := range []string{gateway.PublishSocket, gateway.ForwardPath, authority.PublicDir} {
			if state.Within(target, ours) || inUse && target != "" && state.Within(ours, target) {
				return fmt.Errorf("box path %s overlaps %s, which dabs needs: choose another", target, ours)
			}
		}
	}
	return nil
}

func (g *grants) addConfinement() {
	for _, s := range g.plan.secrets {
		g.addVariables(s.file.Variables...)
		g.addForeign("send the secret %s, %s, to %s", s.name, s.describeSource(), strings.Join(s.Hosts, ", "))
	}
	for _, port := range g.plan.HostPorts {
		g.addForeign("%s", hostPortGrant(port))
	}
}

func hostPortGrant(port uint16) string {
	return fmt.Sprintf("connect to port %d on this machine's loopback", port)
}

// listen opens the plan's ports on the host. The caller closes them.
func (p *Plan) listen() ([]gateway.Forward, error) {
	var ports []gateway.Forward
	for _, text := range p.Ports {
		forward, err := listenAt(text)
		if err != nil {
			closePorts(ports)
			return nil, p.fault(p.Position, err)
		}
		ports = append(ports, forward)
	}
	return ports, nil
}

func listenAt(text string) (gateway.Forward, error) {
	port, err := policy.ParseForward(text)
	if err != nil {
		return gateway.Forward{}, err
	}
	return gateway.Listen(port)
}

func closePorts(ports []gateway.Forward) {
	for _, port := range ports {
		_ = port.Listener.Close()
	}
}

// networkPolicy says where the box may connect, and with which secrets. It reads
// each once in a plan's life, as a from_command may ask a person for a password
// or use up a one-time code.
func (p *Plan) networkPolicy(ctx context.Context) (policy.Policy, error) {
	rules, err := p.Egress.Rules()
	if err != nil {
		return policy.Policy{}, p.fault(p.Position, err)
	}
	for _, s := range p.secrets[len(p.secretValues):] {
		value, err := s.read(ctx)
		if err != nil {
			return policy.Policy{}, p.fault(s.Position, fmt.Errorf("the secret %s, %s: %w", s.name, s.describeSource(), err))
		}
		p.secretValues = append(p.secretValues, value)
	}
	result := policy.New(rules.Mode)
	result.Patterns, result.HostPorts, result.Secrets = rules.Patterns, p.HostPorts, p.secretValues
	return result, nil
}
