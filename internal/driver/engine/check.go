package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
)

// ourDir holds what a box needs of Paddock.
const ourDir = "/.paddock"

// Check implements driver.Target. A question to the engine takes a while, so it
// asks only about limits and root. The runtime is checked with the image.
func (d Driver) Check(ctx context.Context, needs driver.Needs) error {
	if _, err := exec.LookPath(d.program); err != nil {
		return d.failed("", "", err)
	}
	if needs.Image != nil {
		if err := d.checkOrigin(*needs.Image); err != nil {
			return err
		}
	}
	if err := d.checkFeatures(needs); err != nil {
		return err
	}
	if !d.rootless && needs.Limits.IsZero() {
		return nil
	}
	_, err := d.probe(ctx, needs.Limits)
	return err
}

// checkFeatures is the part of Check that needs no answer from the engine.
func (d Driver) checkFeatures(needs driver.Needs) error {
	if needs.Nested != "" {
		return driver.CannotNest(d.name)
	}
	if needs.Containers {
		return driver.CannotRunServices(d.name)
	}
	if needs.Warm && !d.CanKeep() {
		return d.refuse("`setup`")
	}
	for _, point := range needs.MountPoints {
		if state.Within(point, ourDir) {
			return fmt.Errorf("box path %s overlaps %s, which dabs needs: choose another", point, ourDir)
		}
	}
	if d.foreignKernel {
		return d.checkShell(needs)
	}
	return checkGuest()
}

func (d Driver) refuse(what string) error {
	return fmt.Errorf("the target %s cannot enforce %s: remove that, or choose another target", d.name, what)
}

// abilities are what an engine says of itself.
type abilities struct {
	runtimes []string
	// most is the highest of each limit that a box should get, and zero for one that the engine would not enforce.
	most      cgroup.Limits
	memory    int64 // of the engine's machine, in bytes; zero if unknown
	rootless  bool
	remapsIDs bool // as with Docker's userns-remap
	version   string
}

func (d Driver) Diagnose(ctx context.Context) (detail string, err error) {
	if err := d.checkFeatures(driver.Needs{}); err != nil {
		return "", err
	}
	can, err := d.probe(ctx, cgroup.Limits{})
	detail = strings.TrimSpace(d.program + " " + can.version)
	if d.runtime != "" {
		detail += " with " + d.runtime
	}
	if can.rootless {
		detail += ", rootless"
	}
	return detail, err
}

// probe makes sure that the engine answers, is what the driver's name says, and
// would enforce the limits. An engine that cannot would only warn, and run the box.
func (d Driver) probe(ctx context.Context, limits cgroup.Limits) (abilities, error) {
	can, err := d.abilities(ctx)
	switch {
	case err != nil:
		return can, err
	case d.runtime != "" && !slices.Contains(can.runtimes, d.runtime):
		return can, fmt.Errorf("%s needs the runtime %s, and Docker has only %s: install it and add it to runtimes in /etc/docker/daemon.json",
			d.name, d.runtime, strings.Join(can.runtimes, ", "))
	case d.rootless && !can.rootless:
		return can, fmt.Errorf("%s needs Podman to run without root: run this as an ordinary user", d.name)
	case limits.CPUs > 0 && can.most.CPUs == 0:
		return can, d.refuse("`cpus` under `resources` on this machine")
	case limits.Memory > 0 && can.most.Memory == 0:
		return can, d.refuse("`memory` under `resources` on this machine")
	case limits.Pids > 0 && can.most.Pids == 0:
		return can, d.refuse("`pids` under `resources` on this machine")
	}
	return can, nil
}

func (d Driver) abilities(ctx context.Context) (can abilities, err error) {
	if d.program == Apple {
		_, err := d.ask(ctx, queryTimeout, "system", "status")
		return abilities{most: cgroup.Limits{Memory: math.MaxInt64}}, err
	}
	output, err := d.ask(ctx, queryTimeout, "info", "--format", "{{json .}}")
	var info struct {
		// Docker's.
		NCPU                                           float64
		MemTotal                                       int64
		ServerVersion                                  string
		ServerErrors, SecurityOptions                  []string
		Runtimes                                       map[string]json.RawMessage
		MemoryLimit, SwapLimit, CPUCfsQuota, PidsLimit bool
		// Podman's.
		Version struct{ Version string }
		Host    struct {
			MemTotal          int64
			CgroupVersion     string
			CgroupControllers []string
			Security          struct{ Rootless bool }
		}
	}
	switch unreadable := json.Unmarshal([]byte(output), &info); {
	case len(info.ServerErrors) > 0:
		return can, d.failed("info", strings.Join(info.ServerErrors, "; "), nil)
	case err != nil:
		return can, err
	case unreadable != nil:
		return can, fmt.Errorf("read the output of %s info: %w", d.program, unreadable)
	}
	can.runtimes = slices.Sorted(maps.Keys(info.Runtimes))
	can.memory = cmp.Or(info.MemTotal, info.Host.MemTotal)
	can.version = cmp.Or(info.ServerVersion, info.Version.Version)
	can.rootless = info.Host.Security.Rootless || slices.Contains(info.SecurityOptions, "name=rootless")
	can.remapsIDs = slices.Contains(info.SecurityOptions, "name=userns")
	// Docker has a field for each limit, and Podman lists the controllers.
	controls := func(controller string) bool {
		return slices.Contains(info.Host.CgroupControllers, controller) && (!can.rootless || info.Host.CgroupVersion == "v2")
	}
	if info.CPUCfsQuota || controls("cpu") {
		can.most.CPUs = cmp.Or(info.NCPU, math.Inf(1)) // Docker refuses more than it has
	}
	if info.MemoryLimit && info.SwapLimit || controls("memory") {
		can.most.Memory = cmp.Or(cgroup.MemoryCeiling(can.memory), math.MaxInt64)
	}
	// gVisor's processes are not the kernel's, which would count the wrong thing.
	if info.PidsLimit && d.runtime != GVisorRuntime || controls("pids") {
		can.most.Pids = processCeiling()
	}
	return can, nil
}

// checkSource refuses a mount that an engine would not make exactly as asked.
func checkSource(mount driver.Mount) error {
	if real, err := state.RealPath(mount.Source); err != nil || real != mount.Source {
		return errors.Join(fmt.Errorf("mount %s: there is a link in that path", mount.Source), err)
	}
	if !mount.ReadOnly {
		return nil
	}
	table, _ := os.ReadFile("/proc/self/mounts")
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 3 && strings.HasPrefix(fields[3], "rw") {
			if point := unescape.Replace(fields[1]); point != mount.Source && state.Within(point, mount.Source) {
				return fmt.Errorf("mount %s: an engine would leave %s, a filesystem inside it, writable: mount the two separately", mount.Source, point)
			}
		}
	}
	return nil
}
