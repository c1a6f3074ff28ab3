package taskview

import (
	"slices"
	"testing"

	"paddock/internal/task"
)

func TestNoSuggestedHostOpensMoreThanItSeemsTo(t *testing.T) {
	denied := []string{"com", "com:443", "com.", "*.example.com", "10.0.0.0/8", "--save", "docs.example.com", "example.com:8443"}
	if got := Allowable(task.Summary{Denied: denied}); !slices.Equal(got, denied[len(denied)-2:]) {
		t.Errorf("suggested: %q", got)
	}
}
