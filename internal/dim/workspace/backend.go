package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/plan"
	"paddock/internal/driver"
	"paddock/internal/driver/targets"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
	"paddock/internal/sys/textfile"
)

// A Config is dim's config.json. It keeps the keys that are not ours as they are.
type Config map[string]json.RawMessage

// ReadConfig returns the path of the user's config, and its content. The file need not exist.
func ReadConfig() (string, Config, error) {
	path := os.Getenv("DIM_CONFIG_PATH")
	if path == "" {
		dir, err := os.UserConfigDir()
		if err != nil {
			return "", nil, err
		}
		path = filepath.Join(dir, "dim", "config.json")
	}
	var c Config
	text, err := textfile.Read(path)
	if err == nil {
		if err = json.Unmarshal(text, &c); err != nil {
			err = fmt.Errorf("%w %s: %w", state.ErrDamaged, path, err)
		}
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && c == nil {
		return path, Config{"schemaVersion": json.RawMessage("1")}, nil
	}
	return path, c, err
}

const backendKey = "workspaceBackend"

func CheckBackend(name string) error {
	if !slices.Contains(targets.Backends(), name) {
		return refusal.New("unknown backend %q: choose one of %s", name, strings.Join(targets.Backends(), ", "))
	}
	return nil
}

// ConfiguredBackend returns the backend for new workspaces.
func ConfiguredBackend() (name string, err error) {
	path, c, err := ReadConfig()
	if err != nil {
		return "", err
	}
	if written := c[backendKey]; written != nil && json.Unmarshal(written, &name) != nil {
		name = string(written)
	}
	name = cmp.Or(name, targets.Backends()[0])
	if err := CheckBackend(name); err != nil {
		return "", refusal.New("%s: %s: %w", path, backendKey, err)
	}
	return name, nil
}

// ConfigureBackend records the backend for new workspaces.
func ConfigureBackend(name string) error {
	path, c, err := ReadConfig()
	if err != nil {
		return err
	}
	c[backendKey], _ = json.Marshal(name)
	return state.WriteJSON(path, c)
}

// target is what the workspace's box runs on.
func (r Record) target() driver.Target {
	if target, known := targets.BuiltIn(targets.RecordedName(r.Backend)); known {
		return target
	}
	return targets.Local()
}

// withDefaults refuses limits that a target cannot enforce, and adds the
// default ones that it can.
func withDefaults(ctx context.Context, target driver.Target, limits cgroup.Limits) (cgroup.Limits, error) {
	defaults, err := target.Enforceable(ctx, limits, DefaultLimits())
	return limits.Or(defaults), refusal.Wrap(err)
}

// checkRuntimeVariables refuses DIM's overrides of a backend: whoever sets one
// expects an isolation, or a power, that the workspace would not have.
func checkRuntimeVariables() error {
	if os.Getenv("DIM_WORKSPACE_RUNTIME") != "" {
		return refusal.New("DIM_WORKSPACE_RUNTIME is not supported: unset it, and choose the runtime with `dim doctor configure-backend`")
	}
	if !slices.Contains([]string{"", "0", "false", "no"}, strings.ToLower(os.Getenv("DIM_WORKSPACE_PRIVILEGED"))) {
		return refusal.New("DIM_WORKSPACE_PRIVILEGED is not supported: unset it; the native backend nests Docker without privilege")
	}
	return nil
}

// allowForTarget adjusts a box for the ways in which its target differs.
func allowForTarget(traits driver.Traits, added *plan.Additions, controllerSocket string) {
	if traits.ForeignKernel {
		// The mount of the controller's folder is of no use there.
		const relayed = "/run/dim-controller.sock"
		added.Sockets = []driver.Socket{{Source: controllerSocket, Target: relayed}}
		added.Env = append(added.Env, "DIM_CONTROLLER_SOCKET="+relayed)
	}
}
