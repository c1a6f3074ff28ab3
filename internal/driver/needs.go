package driver

import (
	"fmt"
	"strings"

	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
)

// Needs are what a box asks of its target, as far as that is known before its
// image, its folders and its secrets exist.
type Needs struct {
	Image       *ImageSource // nil if it is made already
	User        string
	Variables   []string // their names
	MountPoints []string
	Egress      policy.Mode
	Limits      cgroup.Limits
	Nested      NestedEngine
	// Dir is where the box's own files will be, or a folder above. It need not exist.
	Dir string

	// Each of these says that the box uses the feature at all.
	Secrets, HostPorts, Ports, Sockets, Links, Publish, Persistent bool
}

// Needs lets Boot repeat a target's checks.
func (s Spec) Needs() Needs {
	needs := Needs{
		User: s.User, Egress: s.Network.Mode, Limits: s.Limits, Nested: s.Nested, Dir: s.Dir,
		Secrets: len(s.Network.Secrets) > 0, HostPorts: len(s.Network.HostPorts)+len(s.Network.Aliases) > 0,
		Ports: len(s.Ports) > 0, Sockets: len(s.Sockets) > 0, Links: len(s.Links) > 0, Publish: s.Publish, Persistent: s.Persistent,
	}
	for _, variable := range s.Env {
		name, _, _ := strings.Cut(variable, "=")
		needs.Variables = append(needs.Variables, name)
	}
	for _, mount := range s.Mounts {
		needs.MountPoints = append(needs.MountPoints, mount.Target)
	}
	return needs
}

// FiltersEgress reports whether the box's connections must be judged by host name.
func (n Needs) FiltersEgress() bool { return n.Egress == policy.Allow || n.Egress == policy.Deny }

// CannotNest is the refusal of a target that has no nested engines.
func CannotNest(target string) error {
	return fmt.Errorf("the target %s cannot run a nested engine or sandbox: remove nested, or use the target local", target)
}
