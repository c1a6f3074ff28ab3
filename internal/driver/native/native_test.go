//go:build linux

package native

import (
	"os"
	"path/filepath"
	"testing"

	"paddock/internal/driver"
	"paddock/internal/image"
	"paddock/internal/sys/userns"
	"paddock/test/conformance"
	"paddock/test/harness"
)

func TestMain(m *testing.M) {
	userns.Become(append(Roles(driver.CompanionJob{}), image.Roles()...)...)
	harness.Main(m)
}

func TestConformanceOnTheHostSystem(t *testing.T) {
	harness.NeedProgram(t, "busybox")
	conformance.Run(t, Driver{}, driver.Image{Host: true})
}

func TestConformanceOnLayers(t *testing.T) {
	harness.NeedProgram(t, "busybox")
	dir := t.TempDir()
	t.Cleanup(func() { _ = userns.RemoveAll(dir) })
	layers := []string{filepath.Join(dir, "base"), filepath.Join(dir, "empty")}
	if err := harness.BusyboxRoot(layers[0]); err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(layers[1], 0o755); err != nil {
		t.Fatal(err)
	}
	conformance.Run(t, Driver{}, driver.Image{Layers: layers})
}

func TestOrdinaryUser(t *testing.T) {
	harness.RerunAsOrdinaryUser(t, harness.WithRange, "TestConformance")
	harness.RerunAsOrdinaryUser(t, harness.SingleID, "TestConformance")
}
