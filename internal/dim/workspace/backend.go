package workspace

import (
	"context"
	"os"
	"slices"
	"strings"

	"paddock/internal/box"
	"paddock/internal/driver"
	"paddock/internal/driver/engine"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/refusal"
)

// withDefaults refuses limits that a back end cannot enforce, and adds the
// default ones that it can.
func withDefaults(ctx context.Context, backend string, limits cgroup.Limits) (cgroup.Limits, error) {
	if d, isEngine := engine.For(backend); isEngine {
		defaults, err := d.Enforceable(ctx, limits, DefaultLimits())
		return limits.Or(defaults), refusal.Wrap(err)
	}
	return limits.Or(cgroup.Enforceable(DefaultLimits())), refusal.Wrap(cgroup.Check(limits))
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

// fitBackend makes up for what a container engine does otherwise.
func fitBackend(backend string, fittings *box.Fittings, controllerSocket string) {
	if backend != nativeBackend && os.Geteuid() == 0 {
		fittings.User = "" // no ID is mapped there, and the files are root's
	}
	if backend == "gvisor" {
		// A socket in a mount leads nowhere from its kernel.
		const relayed = "/run/dim-controller.sock"
		fittings.Sockets = []driver.Socket{{Source: controllerSocket, Target: relayed}}
		fittings.Env = append(fittings.Env, "DIM_CONTROLLER_SOCKET="+relayed)
	}
}
