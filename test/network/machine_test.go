//go:build backends

package network_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"paddock/test/harness"
)

// TestBackendCgroupV2 boots Debian's kernel under qemu, with no network device.
// There netfilter comes as modules, so the boxes also show that those load.
func TestBackendCgroupV2(t *testing.T) {
	qemu := harness.NeedProgram(t, "qemu-system-x86_64")
	kernels, _ := filepath.Glob("/boot/vmlinuz-*-cloud-amd64")
	harness.Need(t, len(kernels) > 0 && runtime.GOARCH == "amd64", "the package linux-image-cloud-amd64")
	for _, program := range []string{"busybox", "busctl", "dbus-daemon", "/lib/systemd/systemd"} {
		harness.NeedProgram(t, program)
	}
	dir := t.TempDir()
	version := strings.TrimPrefix(kernels[0], "/boot/vmlinuz-")
	if output, err := exec.Command("sh", "testdata/machine/pack.sh", dir, version).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	output, err := exec.CommandContext(ctx, qemu, "-accel", "tcg", "-m", "1024", "-nodefaults", "-display", "none", "-serial", "stdio",
		"-nic", "none", "-no-reboot", "-kernel", kernels[0], "-initrd", filepath.Join(dir, "initrd"),
		"-append", "console=ttyS0 quiet loglevel=1 panic=-1").CombinedOutput()
	var got strings.Builder
	for _, match := range regexp.MustCompile(`result: ([^\r\n]*)`).FindAllSubmatch(output, -1) {
		got.WriteString(string(match[1]) + "\n")
	}
	want, _ := os.ReadFile("testdata/machine/results")
	if err != nil || got.String() != string(want) {
		t.Fatalf("%v\n%s\ngot:\n%s\nwant:\n%s", err, output, &got, want)
	}
}
