//go:build backends

package network_test

import (
	"testing"

	"paddock/test/harness"
	"paddock/test/qemu"
)

// TestBackendCgroupV2 meets each limit with and without systemd.
func TestBackendCgroupV2(t *testing.T) {
	for _, program := range []string{"busctl", "dbus-daemon", "/lib/systemd/systemd"} {
		harness.NeedProgram(t, program)
	}
	qemu.Run(t, "testdata/machine")
}
