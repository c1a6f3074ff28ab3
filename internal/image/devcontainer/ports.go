package devcontainer

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

const mostPorts = 1000

// parsePorts reads [MACHINE:]PORT for forwardPorts, and for appPort what docker
// run --publish takes: [[ADDRESS:]HOST:]PORT[/PROTOCOL], where ports may be ranges.
func parsePorts(key, text string) ([]Port, error) {
	rest, protocol, _ := strings.Cut(text, "/")
	port := Port{UDP: protocol == "udp"}
	before, box := cutLastColon(rest)
	host := ""
	if key == "appPort" {
		port.Address, host = cutLastColon(before)
	} else if before != "localhost" && before != "127.0.0.1" {
		port.Service = before
	}
	firstBox, count := portRange(box)
	firstHost, hostCount := portRange(cmp.Or(host, box))
	if count == 0 || count != hostCount || (protocol != "" && protocol != "tcp" && !port.UDP) {
		return nil, fmt.Errorf("%s has %q, which is no port: write a number from 1 to 65535", key, text)
	}
	if count > mostPorts {
		return nil, fmt.Errorf("%s has %q, which is over the limit of %d ports", key, text, mostPorts)
	}
	ports := make([]Port, count)
	for i := range ports {
		port.Box, port.Host = firstBox+i, firstHost+i
		ports[i] = port
	}
	return ports, nil
}

func cutLastColon(text string) (before, after string) {
	i := strings.LastIndexByte(text, ':')
	return text[:max(i, 0)], text[i+1:]
}

// portRange reads PORT[-PORT]. For anything else the count is 0.
func portRange(text string) (first, count int) {
	low, high, isRange := strings.Cut(text, "-")
	if !isRange {
		high = low
	}
	from, lowErr := strconv.ParseUint(low, 10, 16)
	to, highErr := strconv.ParseUint(high, 10, 16)
	if lowErr != nil || highErr != nil || from == 0 || to < from {
		return 0, 0
	}
	return int(from), int(to-from) + 1
}

func (p Port) isSame(other Port) bool {
	other.Source, other.Key = p.Source, p.Key
	return p == other
}
