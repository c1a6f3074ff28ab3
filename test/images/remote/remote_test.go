// Package remote tests images against hosts that are not on loopback.
package remote

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/test/harness"
	"paddock/test/testnet"
)

func TestMain(m *testing.M) { testnet.Main(m, "dabs") }

func TestScripts(t *testing.T) {
	testscript.Run(t, harness.DabsScripts("testdata"))
}
