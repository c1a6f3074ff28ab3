package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/driver/engine"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/userns"
)

// driverSpace is the driver's folder in a node. A persistent box's holds work,
// and so goes to the trash like a space.
const driverSpace node.Space = "box"

// stopGrace is how long the processes of a persistent box may take over SIGTERM.
const stopGrace = 10 * time.Second

// CheckPersistent is Check for a plan that Start will boot.
func (e *Engine) CheckPersistent(p *Plan) error {
	err := e.checkTarget(p)
	if err == nil {
		err = cmp.Or(e.checkImage(p), e.checkNesting(p))
	}
	if err != nil {
		return p.fault(p.Position, err)
	}
	return p.checkConfinement()
}

// gather reads a plan's secrets and makes its image. The caller closes both.
func (e *Engine) gather(ctx context.Context, p *Plan) (bootImage, error) {
	if err := e.admit(p); err != nil {
		return bootImage{}, err
	}
	if err := p.confine(ctx); err != nil {
		return bootImage{}, refusal.Wrap(err)
	}
	return e.imageFor(ctx, p)
}

// Rehearse does the part of Start that may well fail, before a restart stops
// anything. The plan keeps the secrets that it has read, for Start.
func (e *Engine) Rehearse(ctx context.Context, p *Plan) error {
	defer p.confinement.close()
	image, err := e.gather(ctx, p)
	if err == nil {
		image.close()
	}
	return err
}

// Start boots the box of a persistent node, for the first time or again, and
// leaves it running. The plan is Idle and has no sources.
func (e *Engine) Start(ctx context.Context, p *Plan, n *node.Locked) error {
	defer p.confinement.close()
	image, err := e.gather(ctx, p)
	if err != nil {
		return err
	}
	defer image.close()
	// Its changes will lie over exactly these layers, which must outlast a power cut as they do.
	if image.store != nil {
		if err := image.store.Flush(); err != nil {
			return err
		}
	}
	// A box that was killed has left its control groups.
	if err := p.driver.Stop(refOf(n.Node)); err != nil {
		return err
	}
	if engine.Outdated(refOf(n.Node), image.Image) {
		e.Note(fmt.Sprintf("%s stays on its first image, as %s cannot move its files to another: create it anew for the new one", n.ID, n.Target))
	}
	// The hold on the image travels with the driver's folder.
	if bin, err := e.Trash(); err == nil && image.store != nil {
		if err := image.store.HoldIn(bin.Dir, string(driverSpace)); err != nil {
			return err
		}
	}
	machine, err := e.start(ctx, p, image, n.Node, n.Node)
	if err == nil {
		machine.Close()
	}
	return err
}

// Reach opens a persistent node's box, or gives driver.ErrGone.
func (e *Engine) Reach(n node.Node) (Live, error) {
	box, err := e.openBox(n)
	return Live{Node: n, box: box, engine: e, passing: true}, err
}

// EndAbandoned sees off a box whose boot was killed, which would otherwise pass
// for running. Holding its lock proves that nobody is booting it.
func (e *Engine) EndAbandoned(n *node.Locked) {
	d, err := e.driverFor(n.Target)
	if err != nil {
		return
	}
	box, err := d.Open(refOf(n.Node))
	if lingering, can := box.(driver.Lingering); err == nil && can && !lingering.IsDetached() {
		_ = d.Stop(refOf(n.Node))
	}
}

// stopScript is for a box that is not driver.Gentle. It runs in the box, where
// -1 is every process but init and the script.
// Those on a terminal get a hangup too, as a shell ignores anything gentler.
// Docker ends its own containerd, and waits in vain for one that went first.
const stopScript = `for process in /proc/[0-9]*; do
	read -r stat <"$process/stat" || continue
	case $stat in "1 "* | "$$ "* | *" (containerd"*) continue ;; esac
	kill -s TERM "${process#/proc/}"
	set -- ${stat##*) }
	[ "$5" = 0 ] || kill -s HUP "${process#/proc/}"
done
while kill -s 0 -- -1; do sleep 0.005 || exit; done`

// Stop asks a box's processes to end, and then ends it. Its files stay.
func (e *Engine) Stop(ctx context.Context, n node.Node) error {
	d, err := e.driverFor(n.Target)
	if err != nil {
		return err
	}
	if box, err := d.Open(refOf(n)); err == nil {
		ctx, cancel := context.WithTimeout(ctx, stopGrace+time.Second)
		defer cancel()
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			askToEnd(ctx, n, box)
		}()
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}
	return d.Stop(refOf(n))
}

// askToEnd needs no new process where the box's init can do the job, so it works at the limit on those too.
func askToEnd(ctx context.Context, n node.Node, box driver.Box) {
	if gentle, can := box.(driver.Gentle); can && gentle.WindDown(stopGrace) == nil {
		return
	}
	command := driver.Command{Argv: []string{"sh", "-c", stopScript}, Workdir: "/", User: "0"}
	if n.Target == "" && !userns.HasRange() {
		command.User = ""
	}
	_, _ = box.Run(ctx, command, driver.Streams{})
}

// WindDown gives the box's processes a moment to end by themselves, as at a shutdown.
func (l Live) WindDown() {
	if gentle, can := l.box.(driver.Gentle); can {
		_ = gentle.WindDown(driver.ShutdownGrace)
	}
}

// SetLimits changes the given limits of a running box.
func (l Live) SetLimits(limits cgroup.Limits) error {
	if resizable, ok := l.box.(driver.Resizable); ok {
		return resizable.SetLimits(limits)
	}
	return fmt.Errorf("the limits of %s cannot change while it runs: stop it first", l.ID)
}

// CopyPersistent gives a new node the files of a native box, which may be
// running, and the named folders of its held space.
func (e *Engine) CopyPersistent(ctx context.Context, from, to node.Node, held ...string) error {
	if from.Target != "" {
		return fmt.Errorf("%s runs on %s, and only a native box can be copied", from.ID, from.Target)
	}
	const script = `set -e
for name; do cp -a --reflink=auto "/from/held/$name" /to/held/; done
for folder in /from/box/*/; do
	[ "$folder" = /from/box/work/ ] || [ ! -d "$folder" ] || cp -a --reflink=auto "${folder%/}" /to/box/
done`
	errand := Errand{Argv: append([]string{"sh", "-c", script, "copy"}, held...)}
	for _, space := range []node.Space{node.Held, driverSpace} {
		if err := errors.Join(os.MkdirAll(from.Path(space), 0o700), os.MkdirAll(to.Path(space), 0o700)); err != nil {
			return err
		}
		errand.Mounts = append(errand.Mounts,
			driver.Mount{Source: from.Path(space), Target: "/from/" + string(space), ReadOnly: true},
			driver.Mount{Source: to.Path(space), Target: "/to/" + string(space)})
	}
	return e.RunErrand(ctx, to, errand)
}
