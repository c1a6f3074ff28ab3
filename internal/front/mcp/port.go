package mcp

import (
	"fmt"
	"strconv"

	"paddock/internal/net/policy"
)

// mostPorts keeps an agent from using up the ports of this machine.
const mostPorts = 32

// portArgs has no port of the host's: a box could then answer where the user
// expects a server of their own.
type portArgs struct {
	Node string `json:"node" about:"The id of a box, or the name of a task"`
	Port uint   `json:"port" about:"The TCP port on which a server listens in the box"`
}

type portResult struct {
	policy.Port
	Address string `json:"address"`
}

func (c call) port(args portArgs) (portResult, error) {
	inside, err := policy.ParsePort(strconv.FormatUint(uint64(args.Port), 10))
	if err != nil {
		return portResult{}, err
	}
	live, err := c.ownBox(args.Node)
	if err != nil {
		return portResult{}, err
	}
	connected, err := live.Network()
	if err != nil {
		return portResult{}, err
	}
	report, err := connected.Report()
	if err != nil {
		return portResult{}, err
	}
	wanted := policy.Port{Box: inside}
	if _, isOpen := wanted.Among(report.Ports); !isOpen && len(report.Ports) >= mostPorts {
		return portResult{}, fmt.Errorf("%s has %d ports already: have the server listen on one of those", args.Node, len(report.Ports))
	}
	opened, err := connected.Forward(wanted)
	return portResult{opened, opened.Address()}, err
}
