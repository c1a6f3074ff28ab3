package engine

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/net/gateway"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
)

// options returns the arguments of the engine's run for a spec. Ours are the mounts
// that the driver adds.
func (d Driver) options(spec driver.Spec, ceilings cgroup.Limits, ours ...driver.Mount) ([]string, error) {
	options := []string{"--user", "0:0", "--workdir", "/"}
	if d.program != Apple {
		const longestHostname = 63
		options = append(options, "--hostname", spec.Instance[max(0, len(spec.Instance)-longestHostname):],
			// A health check would run with init's capabilities, and SELinux would keep the box from its mounts.
			"--no-healthcheck", "--security-opt", "label=disable", "--log-driver", "none", "--init=false", "--ipc", "private")
	}
	if d.runtime != "" {
		options = append(options, "--runtime", d.runtime)
	}
	if d.program == Podman {
		options = append(options, "--http-proxy=false")
	}
	options = append(options, d.confinementOptions(spec, ceilings)...)
	mounts, err := visibleMounts(spec)
	if err != nil {
		return nil, err
	}
	mounts = append(mounts, ours...)
	if d.program == Apple {
		more, err := appleOptions(spec, mounts)
		return append(options, more...), err
	}
	for _, mount := range mounts {
		options = append(options, "--mount", mountOption(mount))
	}
	return options, nil
}

// visibleMounts drops those that a later one covers, which engines refuse.
func visibleMounts(spec driver.Spec) (mounts []driver.Mount, err error) {
	for i, mount := range spec.Mounts {
		if slices.ContainsFunc(spec.Mounts[i+1:], func(later driver.Mount) bool { return later.Target == mount.Target }) {
			continue
		}
		if mount.Source == "" {
			mount.Source, mount.ReadOnly = filepath.Join(spec.Dir, "empty"), true
			err = os.MkdirAll(mount.Source, 0o755)
		} else {
			err = checkSource(mount)
		}
		if err != nil {
			return nil, err
		}
		mounts = append(mounts, mount)
	}
	slices.SortStableFunc(mounts, func(a, b driver.Mount) int { return strings.Count(a.Target, "/") - strings.Count(b.Target, "/") })
	for i, mount := range mounts {
		makeMountPoint(mount, mounts[:i])
	}
	return mounts, nil
}

// makeMountPoint gets ahead of the engine, which would leave root's files in the
// user's folder. What fails here, the engine reports.
func makeMountPoint(mount driver.Mount, above []driver.Mount) {
	for _, outer := range slices.Backward(above) {
		if !state.Within(mount.Target, outer.Target) {
			continue
		}
		root, err := os.OpenRoot(outer.Source)
		if err != nil {
			return
		}
		defer root.Close()
		name := "." + strings.TrimPrefix(mount.Target, outer.Target)
		info, err := os.Stat(mount.Source)
		if err != nil || outer.ReadOnly {
			return
		} else if info.IsDir() {
			_ = root.MkdirAll(name, 0o755)
			return
		}
		_ = root.MkdirAll(filepath.Dir(name), 0o755)
		if file, err := root.OpenFile(name, os.O_CREATE|os.O_EXCL, 0o644); err == nil {
			_ = file.Close()
		}
		return
	}
}

func mountOption(mount driver.Mount) string {
	fields := []string{"type=bind", "source=" + mount.Source, "target=" + mount.Target}
	if mount.ReadOnly {
		fields = append(fields, "readonly")
	}
	return csvLine(fields...)
}

// csvLine keeps a comma in a path from adding an option.
func csvLine(fields ...string) string {
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{fields})
	return strings.TrimSuffix(line.String(), "\n")
}

func writesToMounts(spec driver.Spec) bool {
	return slices.ContainsFunc(spec.Mounts, func(m driver.Mount) bool { return !m.ReadOnly && m.Source != "" })
}

// selfAt mounts this binary at target, and as the forward command if the box may publish.
func selfAt(spec driver.Spec, target string) ([]driver.Mount, error) {
	self, err := os.Executable()
	mounts := []driver.Mount{{Source: self, Target: target, ReadOnly: true}}
	if spec.Publish {
		mounts = append(mounts, driver.Mount{Source: self, Target: gateway.ForwardPath, ReadOnly: true})
	}
	return mounts, err
}

// Apple's container gives each box a virtual machine, with this much memory unless told otherwise.
const (
	appleDefaultMemory = 1 << 30
	appleLeastMemory   = 200 << 20
)

// appleOptions returns the arguments in which Apple's container differs from Docker.
func appleOptions(spec driver.Spec, mounts []driver.Mount) ([]string, error) {
	var options []string
	if spec.Limits.Memory == 0 {
		// Its default is too little for a compiler. A machine takes from the host only what it uses.
		options = append(options, "--memory", fmt.Sprintf("%dM", max(machineMemory()/2, appleDefaultMemory)>>20))
	}
	for _, mount := range mounts {
		option, err := appleMount(mount)
		if err != nil {
			return nil, err
		}
		options = append(options, option...)
	}
	return options, nil
}

// appleMount chooses between two options, neither of which knows quoting.
// --volume is split at colons. --mount is split at commas, and takes no files.
func appleMount(mount driver.Mount) ([]string, error) {
	paths := mount.Source + mount.Target
	if !strings.Contains(paths, ":") {
		volume := mount.Source + ":" + mount.Target
		if mount.ReadOnly {
			volume += ":ro"
		}
		return []string{"--volume", volume}, nil
	}
	info, err := os.Stat(mount.Source)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() || strings.ContainsAny(paths, `,"`) {
		return nil, fmt.Errorf("container cannot mount %s at %s, because of the colon in a path: rename it", mount.Source, mount.Target)
	}
	return []string{"--mount", mountOption(mount)}, nil
}
