//go:build backends

package workspaces_test

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/test/harness"
)

// The shell image shows this machine's Docker, which is Debian's.
func TestBackendCompose(t *testing.T) {
	t.Parallel()
	testscript.Run(t, scripts("testdata/backends"))
}

func TestBackendComposeAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	harness.RerunAsOrdinaryUser(t, harness.WithRange, "TestBackendCompose$/hook")
}
