package box_test

import (
	"testing"

	"paddock/internal/box"
)

// A child finds its role by name, so a second role of that name would never run.
func TestRolesHaveDistinctNames(t *testing.T) {
	seen := map[string]bool{}
	for _, role := range box.Roles() {
		if seen[role.Name] {
			t.Errorf("two roles are named %s", role.Name)
		}
		seen[role.Name] = true
	}
}
