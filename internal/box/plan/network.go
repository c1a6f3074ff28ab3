package plan

import (
	"context"

	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/authority"
)

// A Network is what a box's network needs from the host. The zero value reaches nothing.
type Network struct {
	policy policy.Policy
	ports  []gateway.Forward
}

// OpenNetwork listens on the plan's ports and reads its secrets. The caller must Close the result.
func (p *Plan) OpenNetwork(ctx context.Context) (Network, error) {
	var packageHosts []string
	if p.Recipe.Egress.AllowsPackages() {
		packageHosts = p.PackageHosts()
	}
	rules, err := p.Recipe.Egress.Rules(packageHosts...)
	if err != nil {
		return Network{}, p.Wrap(err)
	}
	var n Network
	for _, text := range p.Ports() {
		if err := n.listen(text); err != nil {
			n.Close()
			return Network{}, p.Wrap(err)
		}
	}
	if err := p.readSecrets(ctx); err != nil {
		n.Close()
		return Network{}, err
	}
	n.policy = policy.New(rules.Mode)
	n.policy.Patterns, n.policy.HostPorts, n.policy.Secrets = rules.Patterns, p.Recipe.HostPorts, p.secretValues
	if err := n.addHosts(p.Options.Additions); err != nil {
		n.Close()
		return Network{}, p.Wrap(err)
	}
	return n, nil
}

func (n *Network) addHosts(added Additions) error {
	allowed, err := policy.ParsePatterns(added.Hosts)
	if err != nil {
		return err
	}
	if n.policy.Mode == policy.Allow {
		n.policy.Patterns = append(n.policy.Patterns, allowed...)
	}
	n.policy.Quiet, err = policy.ParsePatterns(added.QuietHosts)
	return err
}

// Policy is for the boot to complete with what depends on the box's node.
func (n *Network) Policy() *policy.Policy { return &n.policy }

func (n *Network) listen(text string) error {
	port, err := policy.ParseForward(text)
	if err != nil {
		return err
	}
	forward, err := gateway.Listen(port)
	if err != nil {
		return err
	}
	n.ports = append(n.ports, forward)
	return nil
}

// Close lets go of the ports. A box that has booted has its own copies.
func (n Network) Close() {
	for _, port := range n.ports {
		_ = port.Listener.Close()
	}
}

// env gives the box a placeholder for each secret, and has it trust the gateway that swaps those.
func (n Network) env() []string {
	if !n.policy.NeedsAuthority() {
		return nil
	}
	env := authority.Env()
	for _, s := range n.policy.Secrets {
		env = append(env, s.Name+"="+s.Placeholder)
	}
	return env
}
