package engine

import (
	"fmt"
	"os"
	"strings"

	"paddock/internal/driver"
)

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
