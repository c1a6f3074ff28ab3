package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
)

const timeout = time.Minute

// A trial boots a box of this machine's own system for each check, on the filesystem that real boxes use.
type trial struct {
	target   driver.Target
	stateDir string
	booted   bool
}

// inBox boots a box for a check. It skips the check if not even a plain box has booted.
func (t *trial) inBox(ctx context.Context, spec driver.Spec, use func(context.Context, driver.Box) error) error {
	if !t.booted {
		return warnf("not checked, as no box boots")
	}
	return t.try(ctx, spec, use)
}

func (t *trial) try(ctx context.Context, spec driver.Spec, use func(context.Context, driver.Box) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// One folder for every run, so that the next clears what a killed one left.
	dir, err := state.RealPath(filepath.Join(t.stateDir, "doctor"))
	if err == nil {
		err = os.MkdirAll(dir, state.DirMode)
	}
	if err != nil {
		return fmt.Errorf("%w\n%s must be a folder that you can write", err, t.stateDir)
	}
	lock, err := state.LockDir(dir)
	if err != nil {
		return err
	}
	defer lock.Unlock()
	spec.Ref = driver.Ref{Instance: node.NewInstance("doctor"), Dir: filepath.Join(dir, "box")}
	spec.Image, spec.Workdir = driver.Image{Host: true}, "/work"
	if err := t.target.Remove(spec.Ref); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.target.Remove(spec.Ref)) }()
	machine, err := t.target.Boot(ctx, spec)
	if err != nil {
		return err
	}
	defer machine.Close()
	return use(ctx, machine)
}

func offline() driver.Spec { return driver.Spec{Network: policy.New(policy.None)} }

// running makes a failure of any exit status but 0.
func running(argv ...string) func(context.Context, driver.Box) error {
	return func(ctx context.Context, b driver.Box) error {
		var complaint strings.Builder
		status, err := driver.Run(ctx, b, driver.Command{Argv: argv}, driver.Streams{Err: &complaint})
		if err == nil && status != 0 {
			err = fmt.Errorf("exit status %d in the box: %s", status, strings.TrimSpace(complaint.String()))
		}
		return err
	}
}

func (t *trial) boot(ctx context.Context) (string, error) {
	err := t.try(ctx, offline(), running("sh", "-c", ":"))
	t.booted = err == nil
	return "booted, ran a command and went away", err
}

// overlay replaces a folder of the image, which takes a whiteout and a user attribute.
func (t *trial) overlay(ctx context.Context) (string, error) {
	replace := running("sh", "-ec", "rm -r /var; mkdir /var; echo >/var/file; test ! -e /var/tmp")
	return "a box can replace its image's files, under " + t.stateDir, t.inBox(ctx, offline(), func(ctx context.Context, b driver.Box) error {
		if err := replace(ctx, b); err != nil {
			return fmt.Errorf("%w\nmove %s to a filesystem with user attributes, such as ext4, XFS or Btrfs, and leave a link to it", err, t.stateDir)
		}
		return nil
	})
}

func (t *trial) ids(ctx context.Context) (string, error) {
	if !userns.HasRange() {
		return "", warnf("a box has one user only, so su and most package installs fail, and chown does nothing; to give it more:\n  %s", rangeFix())
	}
	return "a box has users besides its own", t.inBox(ctx, offline(), func(ctx context.Context, b driver.Box) error {
		// A chown to an ID that the box lacks succeeds, and does nothing.
		if err := running("sh", "-c", ": >file && chown 65534:65534 file && ! test -O file && ! test -G file")(ctx, b); err != nil {
			return warnf("%w\nthis account has too few IDs: give it a range of 65536 in /etc/subuid and /etc/subgid", err)
		}
		return nil
	})
}

func (t *trial) limits(ctx context.Context) (string, error) {
	spec := offline()
	spec.Limits = cgroup.Limits{CPUs: 1, Memory: 256 << 20, Pids: 4}
	err := cgroup.Check(spec.Limits)
	if err == nil {
		err = t.inBox(ctx, spec, func(ctx context.Context, b driver.Box) error {
			// The shell fails at the limit, and the group's count is the proof.
			_ = running("sh", "-c", "for n in 1 2 3 4 5 6 7 8; do sleep 60 >/dev/null 2>&1 & done")(ctx, b)
			usage, err := b.(driver.Metered).Usage()
			if err == nil && usage.PidRefusals == 0 {
				err = errors.New("a box was not held to its limit on processes: see that /sys/fs/cgroup is this machine's own")
			}
			return err
		})
	}
	if err != nil {
		return "", warning{err}
	}
	return "cpus, memory and pids can be limited", nil
}
