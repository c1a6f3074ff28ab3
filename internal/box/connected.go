package box

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/box/node"
	"paddock/internal/box/recipe"
	"paddock/internal/driver"
	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/net/publish"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// Network gives the means to see and change the box's network.
func (l Live) Network() (driver.Connected, error) {
	connected, ok := l.box.(driver.Connected)
	switch {
	case !ok:
		return nil, fmt.Errorf("%s is not a native box, so dabs does not carry its network", l.ID)
	case l.OfTask:
		return taskNetwork{connected, l.Node}, nil
	}
	return connected, nil
}

// A taskNetwork marks its box as one with ports, so that a listing need not ask all the others.
type taskNetwork struct {
	driver.Connected
	box node.Node
}

func (n taskNetwork) Forward(port policy.Port) (policy.Port, error) {
	if err := markPorts(n.box); err != nil {
		return port, err
	}
	return n.Connected.Forward(port)
}

func portsMark(box node.Node) string { return filepath.Join(box.Folder, "has-ports") }

func markPorts(box node.Node) error { return os.WriteFile(portsMark(box), nil, state.FileMode) }

// Denied lists what the box has been refused so far.
func (l Live) Denied() (addresses []string) {
	connected, err := l.Network()
	if err != nil {
		return nil
	}
	report, _ := connected.Report()
	for _, entry := range report.Ledger {
		quiet := policy.Policy{Quiet: report.Quiet}.IsQuiet(policy.Destination{Name: entry.Host, Port: entry.Port})
		if entry.Verdict == gateway.Denied && !quiet {
			addresses = append(addresses, entry.Address())
		}
	}
	return slices.Compact(addresses)
}

// Ports lists those of a task's box that this machine can reach.
func (b *Boxes) Ports(task node.Node) []policy.Port {
	if !filetree.Exists(portsMark(node.Node{Folder: b.nodes.Folder(node.TaskBoxID(task.ID))})) {
		return nil
	}
	box, _ := b.nodes.BoxOf(task)
	live, err := b.open(box, box.ID)
	connected, isConnected := live.box.(driver.Connected)
	if err != nil || !isConnected {
		return nil
	}
	report, _ := connected.Report()
	return report.Ports
}

// Offers lists the services that live boxes publish.
func (b *Boxes) Offers() (offers []publish.Offer, err error) {
	nodes, err := b.nodes.List()
	for _, n := range slices.DeleteFunc(nodes, b.targets.Syncs) {
		live, err := b.open(n, n.ID)
		connected, isConnected := live.box.(driver.Connected)
		if err != nil || !isConnected {
			continue
		}
		services, _ := connected.Services() // a box that is going has none
		for _, s := range services {
			offers = append(offers, publish.Offer{Service: s, Box: n.Name(), Instance: n.Instance, Dial: connected.Dial})
		}
	}
	return offers, err
}

// Usage is a node's use of its limits. It is zero unless the node is a live box that has limits.
func (b *Boxes) Usage(n node.Node) cgroup.Usage {
	live, err := b.open(n, n.ID)
	if err != nil {
		return cgroup.Usage{}
	}
	return live.usage()
}

func (l Live) usage() (usage cgroup.Usage) {
	if metered, ok := l.box.(driver.Metered); ok {
		usage, _ = metered.Usage()
	}
	return usage
}

// noteLimitsMet explains failures that would otherwise show only as "Killed" or a failed fork.
// It leaves out the default limits, which the box's init reports.
func (l Live) noteLimitsMet(before cgroup.Usage) {
	after := l.usage()
	if after.Defaults.Memory == 0 && after.MemoryKills > before.MemoryKills {
		l.boxes.note(fmt.Sprintf("the box's memory limit of %s killed a process: %s", cgroup.Size(after.Limits.Memory), l.boxes.remedies.RaiseLimit(l.ID, "memory")))
	}
	if after.Defaults.Pids == 0 && after.PidRefusals > before.PidRefusals {
		l.boxes.note(fmt.Sprintf("the box met its limit of %d processes and threads: %s", after.Limits.Pids, l.boxes.remedies.RaiseLimit(l.ID, "pids")))
	}
}

// suspectMemory explains a killed command where the driver cannot count kills.
func (l Live) suspectMemory() {
	var spec recipe.Recipe
	if json.Unmarshal(l.RecipeSpec, &spec) == nil && spec.Resources.Memory > 0 {
		l.boxes.note(fmt.Sprintf("the command was killed, perhaps by the box's memory limit of %s: %s", cgroup.Size(spec.Resources.Memory), l.boxes.remedies.RaiseLimit(l.ID, "memory")))
	}
}
