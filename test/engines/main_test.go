package engines

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/internal/box"
	"paddock/internal/sys/userns"
	"paddock/test/harness"
	"paddock/test/testnet"
)

// The conformance suite's containers run this binary.
func TestMain(m *testing.M) {
	userns.Become(box.Roles()...)
	testnet.Main(m, "dabs", "dim")
}

// TestRefusals needs no engine: its scripts bring programs that stand in for broken ones.
func TestRefusals(t *testing.T) { testscript.Run(t, harness.DabsScripts("testdata/refusals")) }
