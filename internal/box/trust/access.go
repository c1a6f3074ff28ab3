package trust

import (
	"fmt"
	"slices"
	"strings"

	"paddock/internal/net/policy"
)

// Access is the network that a recipe gives its box.
type Access struct {
	Egress policy.Rules `json:"egress"`
	// Packages stands for the user's package registries, which Egress lacks: where they are is no choice of a recipe's.
	Packages bool `json:"packages,omitempty"`
	// Openings are the ports, sockets and services that lead into the box or out
	// to the host, each worded as a grant.
	Openings []string `json:"ways,omitempty"`
	// Image is a digest of all that says how the image is pulled or built, which is
	// done with open egress. It is empty if neither is done, or Egress is open too.
	Image string `json:"image,omitempty"`
}

// PackagesGrant is the word packages in an allow-list.
const PackagesGrant = "reach the registries that your package managers are set to use"

func openEgress() policy.Rules { return policy.Rules{Mode: policy.Open} }

func (a Access) isOpen() bool { return a.Egress.Covers(openEgress()) }

func (a Access) equal(other Access) bool {
	return a.Egress.Mode == other.Egress.Mode && slices.Equal(a.Egress.Patterns, other.Egress.Patterns) &&
		slices.Equal(a.Openings, other.Openings) && a.Image == other.Image && a.Packages == other.Packages
}

// beyond lists, as grants, what this access has and the one before lacks.
func (a Access) beyond(before Access) []string {
	var grants []string
	if !before.Egress.Covers(a.Egress) {
		grants = append(grants, fmt.Sprintf("have the egress %s, in place of %s", describe(a.Egress), describe(before.Egress)))
	}
	if a.Packages && !before.Packages && !before.isOpen() {
		grants = append(grants, PackagesGrant)
	}
	for _, opening := range a.Openings {
		if !slices.Contains(before.Openings, opening) {
			grants = append(grants, opening)
		}
	}
	if a.Image != "" && a.Image != before.Image && !before.isOpen() {
		grants = append(grants, "pull or build a changed image, which is done with open egress")
	}
	return grants
}

func describe(rules policy.Rules) string {
	if len(rules.Patterns) == 0 {
		return string(rules.Mode)
	}
	return fmt.Sprintf("{%s: [%s]}", rules.Mode, strings.Join(policy.Texts(rules.Patterns), ", "))
}
