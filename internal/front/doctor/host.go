package doctor

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/git"
	"paddock/internal/sys/cgroup"
)

// olderThan compares the first two numbers of a version.
func olderThan(version string, major, minor int) bool {
	have := make([]int, 2)
	_, _ = fmt.Sscanf(version, "%d.%d", &have[0], &have[1])
	return slices.Compare(have, []int{major, minor}) < 0
}

func checkKernel(context.Context) (string, error) {
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return "", err
	}
	return judgeKernel(unix.ByteSliceToString(system.Sysname[:]), unix.ByteSliceToString(system.Release[:]))
}

func judgeKernel(system, release string) (string, error) {
	switch {
	case system != "Linux":
		return system + ", where boxes run on a container engine or a server", nil
	case olderThan(release, 5, 12):
		return "", fmt.Errorf("boxes need system calls that Linux %s lacks: upgrade to 6.1 or later", release)
	case olderThan(release, 6, 1):
		return "", warnf("Linux %s is older than any that Paddock is tested on: upgrade to 6.1 or later", release)
	}
	return "Linux " + release, nil
}

func checkGit(ctx context.Context) (string, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return "", errors.New("git is not on PATH, and boxes over a repository need it; install it, as with:\n  " + thisSystem().installGit())
	}
	said, err := git.Plain("/").Run(ctx, "version")
	if err == nil && olderThan(strings.TrimPrefix(said, "git version "), 2, 38) {
		err = warnf("%s cannot merge without a checkout, as landing and reviews do: install Git 2.38 or later", said)
	}
	return said, err
}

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
