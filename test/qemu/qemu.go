// Package qemu boots Debian's own kernel, where overlay and netfilter are
// modules, on an emulated machine with no network device.
package qemu

import (
	"context"
	_ "embed"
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

//go:embed pack.sh
var pack string

// Run boots the machine that a folder describes, and has these files:
//
//	pack.sh   sourced in the new root, to add to it; see this package's own
//	init      the first process, which ends by powering off
//	results   what it must print after "result: "
func Run(t *testing.T, folder string) {
	t.Helper()
	qemu := harness.NeedProgram(t, "qemu-system-x86_64")
	harness.NeedProgram(t, "busybox")
	kernels, _ := filepath.Glob("/boot/vmlinuz-*-cloud-amd64")
	harness.Need(t, len(kernels) > 0 && runtime.GOARCH == "amd64", "the package linux-image-cloud-amd64")
	dir := t.TempDir()
	version := strings.TrimPrefix(kernels[0], "/boot/vmlinuz-")
	if output, err := exec.Command("sh", "-c", pack, "pack.sh", folder, dir, version).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	args := []string{"-accel", "tcg", "-m", "1024", "-nodefaults", "-display", "none", "-serial", "stdio", "-nic", "none", "-no-reboot",
		"-kernel", kernels[0], "-initrd", filepath.Join(dir, "initrd"), "-append", "console=ttyS0 quiet loglevel=1 panic=-1 rdinit=/start"}
	if _, err := os.Stat(filepath.Join(dir, "disk")); err == nil {
		args = append(args, "-drive", "if=virtio,format=raw,cache=unsafe,file="+filepath.Join(dir, "disk"))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 9*time.Minute)
	defer cancel()
	output, err := exec.CommandContext(ctx, qemu, args...).CombinedOutput()
	t.Logf("%s", output)
	var got strings.Builder
	for _, match := range regexp.MustCompile(`result: ([^\r\n]*)`).FindAllSubmatch(output, -1) {
		got.WriteString(string(match[1]) + "\n")
	}
	want, _ := os.ReadFile(filepath.Join(folder, "results"))
	if err != nil || len(want) == 0 || got.String() != string(want) {
		t.Fatalf("%v\ngot:\n%s\nwant:\n%s", err, &got, want)
	}
}
