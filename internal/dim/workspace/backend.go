package workspace

import (
	"context"
	"os"
	"slices"
	"strings"

	"paddock/internal/box/plan"
	"paddock/internal/driver"
	"paddock/internal/driver/targets"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/refusal"
)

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
	if !traits.MapsIDs && os.Geteuid() == 0 {
		added.User = "" // no ID is mapped there, and the files are root's
	}
	if traits.ForeignKernel {
		// The mount of the controller's folder is of no use there.
		const relayed = "/run/dim-controller.sock"
		added.Sockets = []driver.Socket{{Source: controllerSocket, Target: relayed}}
		added.Env = append(added.Env, "DIM_CONTROLLER_SOCKET="+relayed)
	}
}
