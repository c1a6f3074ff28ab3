// Package publish gives the ports that boxes publish by name a lasting address
// on the host's loopback.
package publish

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/state"
)

const firstPort, lastPort = 42000, 42999

// An Offer is a service of a live box.
type Offer struct {
	gateway.Service
	Box      string         `json:"box"`
	Instance string         `json:"instance"`
	Dial     gateway.Dialer `json:"-"`
}

// A State says whether a service answers.
type State string

const (
	Up       State = "up"
	Down     State = "down"
	Conflict State = "conflict" // another box published the name first
)

// A Listing is an offer with its address on the host.
type Listing struct {
	Offer
	Host  string `json:"host"` // empty in a conflict
	State State  `json:"state"`
}

// List gives each offer its address, which is remembered in dir, and tries its port.
func List(dir string, offers []Offer) ([]Listing, error) {
	listings, err := assignAddresses(dir, offers)
	for i, l := range listings {
		if l.State == Conflict {
			continue
		}
		if conn, err := l.Dial(l.Port); err == nil {
			listings[i].State = Up
			_ = conn.Close()
		}
	}
	return listings, err
}

func assignAddresses(dir string, offers []Offer) (listings []Listing, err error) {
	if len(offers) == 0 {
		return nil, nil
	}
	slices.SortFunc(offers, func(a, b Offer) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.Since.Compare(b.Since)) })
	ports, err := portsFor(filepath.Join(dir, "service-ports.json"), offers)
	if err != nil {
		return nil, err
	}
	for i, offer := range offers {
		if i > 0 && offers[i-1].Name == offer.Name {
			listings = append(listings, Listing{offer, "", Conflict})
		} else {
			listings = append(listings, Listing{offer, policy.Port{Host: ports[offer.Name]}.Address(), Down})
		}
	}
	return listings, nil
}

type portRecord struct {
	Version state.Version     `json:"version"`
	Ports   map[string]uint16 `json:"ports"`
}

func portsFor(path string, offers []Offer) (map[string]uint16, error) {
	lock, err := state.LockFile(path + ".lock")
	if err != nil {
		return nil, err
	}
	defer lock.Unlock()
	record, err := state.ReadJSON[portRecord](path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; delete it to give the services new ports", err)
	}
	if record.Ports == nil {
		record = portRecord{1, map[string]uint16{}}
	}
	changed := false
	for _, offer := range offers {
		if record.Ports[offer.Name] == 0 {
			changed = true
			if !record.assign(offer.Name, offers) {
				return nil, fmt.Errorf("no port from %d to %d is left for %s", firstPort, lastPort, offer.Name)
			}
		}
	}
	if changed {
		return record.Ports, state.WriteJSON(path, record)
	}
	return record.Ports, nil
}

// assign picks a port that no name has had or, failing that, one whose name is not on offer.
func (r portRecord) assign(name string, offers []Offer) bool {
	holders := map[uint16]string{}
	for holder, port := range r.Ports {
		holders[port] = holder
	}
	for _, reuse := range []bool{false, true} {
		for port := uint16(firstPort); port <= lastPort; port++ {
			holder := holders[port]
			if holder != "" && (!reuse || slices.ContainsFunc(offers, func(o Offer) bool { return o.Name == holder })) {
				continue
			}
			if probe, err := gateway.Listen(policy.Port{Host: port}); err == nil {
				_ = probe.Listener.Close()
				delete(r.Ports, holder)
				r.Ports[name] = port
				return true
			}
		}
	}
	return false
}
