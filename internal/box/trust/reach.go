package trust

import (
	"fmt"
	"slices"
	"strings"

	"paddock/internal/net/policy"
)

// A Reach is the network that a recipe gives.
type Reach struct {
	Egress policy.Rules `json:"egress"`
	// Ways has the single ways into the box and out to the host, each as a grant.
	Ways []string `json:"ways,omitempty"`
	// Image stands for all that says how the image is pulled or built, which is
	// done with open egress. It is empty if neither is done, or Egress is open too.
	Image string `json:"image,omitempty"`
}

func openEgress() policy.Rules { return policy.Rules{Mode: policy.Open} }

func (r Reach) isOpen() bool { return r.Egress.Covers(openEgress()) }

func (r Reach) equal(other Reach) bool {
	return r.Egress.Mode == other.Egress.Mode && slices.Equal(r.Egress.Patterns, other.Egress.Patterns) &&
		slices.Equal(r.Ways, other.Ways) && r.Image == other.Image
}

// beyond lists, as grants, what r has and before lacks.
func (r Reach) beyond(before Reach) []string {
	var grants []string
	if !before.Egress.Covers(r.Egress) {
		grants = append(grants, fmt.Sprintf("have the egress %s, in place of %s", describe(r.Egress), describe(before.Egress)))
	}
	for _, way := range r.Ways {
		if !slices.Contains(before.Ways, way) {
			grants = append(grants, way)
		}
	}
	if r.Image != "" && r.Image != before.Image && !before.isOpen() {
		grants = append(grants, "pull or build a changed image, which is done with open egress")
	}
	return grants
}

func describe(rules policy.Rules) string {
	if len(rules.Patterns) == 0 {
		return string(rules.Mode)
	}
	var hosts []string
	for _, pattern := range rules.Patterns {
		hosts = append(hosts, pattern.String())
	}
	return fmt.Sprintf("{%s: [%s]}", rules.Mode, strings.Join(hosts, ", "))
}
