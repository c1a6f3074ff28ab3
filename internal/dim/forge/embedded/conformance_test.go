package embedded_test

import (
	"os"
	"testing"

	"paddock/internal/dim/forge"
	"paddock/internal/dim/forge/embedded"
	"paddock/test/forgeconformance"
)

func TestConformance(t *testing.T) {
	host, err := embedded.Open(t.TempDir(), embedded.DefaultMaxPush)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(host.Close)
	forgeconformance.Run(t, forgeconformance.Subject{Host: host, Branches: func(t *testing.T, repo forge.Repo) map[string]string {
		if _, err := os.Stat(host.Local(repo).Dir); err != nil {
			return nil
		}
		branches, err := host.Local(repo).Refs(t.Context(), forge.Heads)
		if err != nil {
			t.Fatal(err)
		}
		return branches
	}})
}
