package box

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/authority"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
)

// checkConfinement refuses limits that cannot be enforced, and mounts in the way of ours.
func (p *Plan) checkConfinement() error {
	if err := p.checkOverlaps(); err != nil {
		return p.fault(p.Position, err)
	}
	if err := cgroup.Check(p.Resources); err != nil && p.target == "" {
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

// A confinement is what a box's network needs from the host. It is gathered
// first, so that a missing secret or a busy port stops a boot before anything is made.
type confinement struct {
	policy policy.Policy
	ports  []gateway.Forward
}

// confine fills in p.confinement, whose ports the caller closes.
func (p *Plan) confine(ctx context.Context) error {
	rules, err := p.Egress.Rules()
	if err != nil {
		return p.fault(p.Position, err)
	}
	c := &p.confinement
	c.policy = policy.New(rules.Mode)
	c.policy.Patterns, c.policy.HostPorts = rules.Patterns, p.HostPorts
	for _, text := range p.Ports {
		port, err := policy.ParseForward(text)
		var forward gateway.Forward
		if err == nil {
			forward, err = gateway.Listen(port)
		}
		if err != nil {
			return p.fault(p.Position, err)
		}
		c.ports = append(c.ports, forward)
	}
	err = p.readSecrets(ctx)
	c.policy.Secrets = p.secretValues
	return err
}

// readSecrets reads each secret once in a plan's life, as a from_command may
// ask a person for a password or use up a one-time code.
func (p *Plan) readSecrets(ctx context.Context) error {
	for _, s := range p.secrets[len(p.secretValues):] {
		value, err := s.read(ctx)
		if err != nil {
			return p.fault(s.Position, fmt.Errorf("the secret %s, %s: %w", s.name, s.describeSource(), err))
		}
		p.secretValues = append(p.secretValues, value)
	}
	return nil
}

// close lets go of the ports; a box that has booted has its own copies.
func (c *confinement) close() {
	for _, port := range c.ports {
		_ = port.Listener.Close()
	}
	*c = confinement{}
}

// addConfinement comes after the image's variables and before the recipe's.
func (e *Engine) addConfinement(spec *driver.Spec, p *Plan) {
	spec.Network, spec.Ports, spec.Publish, spec.Limits = p.confinement.policy, p.confinement.ports, p.Publish, p.Resources
	spec.AuthorityCache = filepath.Join(e.Dir, driver.AuthorityCacheName)
	if len(spec.Network.Secrets) > 0 {
		spec.Env = append(spec.Env, authority.Env()...)
	}
	for _, s := range spec.Network.Secrets {
		spec.Env = append(spec.Env, s.Name+"="+s.Placeholder)
	}
	for _, port := range spec.Ports {
		e.Note(fmt.Sprintf("port %d of the box is at %s", port.Box, port.Address()))
	}
}
