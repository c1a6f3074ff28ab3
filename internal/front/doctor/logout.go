package doctor

import (
	"context"
	"fmt"

	"paddock/internal/sys/cgroup"
)

func checkLogout(context.Context) (string, error) {
	if err := cgroup.CheckLogout(); err != nil {
		return "", warnf("boxes, workspaces and dim's controller stop at your last logout, because %w", err)
	}
	return "boxes, workspaces and dim's controller outlive a logout", nil
}

func checkCeilings(context.Context) (string, error) {
	ceilings := cgroup.Ceilings()
	processes := fmt.Sprintf("a box without resources may run %d processes and threads", ceilings.Pids)
	if cgroup.Enforceable(ceilings).Memory == 0 {
		// The check of limits has the reason and the fix.
		return processes + "; its memory cannot be limited here, but the kernel kills its processes first", nil
	}
	return processes + ", and one that stays may use " + cgroup.Size(ceilings.Memory), nil
}
