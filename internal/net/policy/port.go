package policy

import (
	"fmt"
	"strings"
)

// A Port leads from the host's loopback to the box's.
type Port struct {
	Host uint16 `json:"host"` // 0 asks for a free one
	Box  uint16 `json:"box"`
}

// ParseForward reads BOX or HOST:BOX.
func ParseForward(text string) (p Port, err error) {
	host, box, both := strings.Cut(text, ":")
	if !both {
		box = host
	} else if p.Host, err = ParsePort(host); err != nil {
		return p, fmt.Errorf("%w: write BOX or HOST:BOX; the host's side is always on its loopback", err)
	}
	p.Box, err = ParsePort(box)
	return p, err
}

func (p Port) String() string {
	if p.Host == 0 {
		return fmt.Sprint(p.Box)
	}
	return fmt.Sprintf("%d:%d", p.Host, p.Box)
}

// Among finds an open port that is already what p asks for.
func (p Port) Among(open []Port) (Port, bool) {
	for _, other := range open {
		if other == p || other.Box == p.Box && p.Host == 0 {
			return other, true
		}
	}
	return p, false
}

// Address is where the host's programs connect.
func (p Port) Address() string { return WithPort("127.0.0.1", p.Host) }
