package box

import (
	"context"
	"fmt"
	"time"

	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/userns"
)

// driverSpace is the driver's folder in a node. For a persistent box it holds
// work, and so goes to the trash like a space.
const driverSpace node.Space = "box"

// stopGrace is how long the processes of a persistent box may take over SIGTERM.
const stopGrace = 10 * time.Second

// Open opens a persistent node's box, or gives driver.ErrGone.
func (b *Boxes) Open(n node.Node) (Live, error) {
	box, err := b.targets.Of(n).Open(refOf(n))
	return Live{Node: n, box: box, boxes: b, noGitSync: true}, err
}

// EndAbandoned stops a box whose boot was killed, which would otherwise pass
// for running. Holding its lock proves that nobody is booting it.
func (b *Boxes) EndAbandoned(n *node.Locked) {
	d := b.targets.Of(n.Node)
	box, err := d.Open(refOf(n.Node))
	if lingering, can := box.(driver.Lingering); err == nil && can && !lingering.IsDetached() {
		_ = d.Stop(refOf(n.Node))
	}
}

// stopScript is for a box that is not driver.Terminable. It runs in the box, where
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
func (b *Boxes) Stop(ctx context.Context, n node.Node) error {
	d := b.targets.Of(n)
	if box, err := d.Open(refOf(n)); err == nil {
		ctx, cancel := context.WithTimeout(ctx, stopGrace+time.Second)
		defer cancel()
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			askToEnd(ctx, d, box)
		}()
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}
	return d.Stop(refOf(n))
}

// askToEnd prefers to ask the box's init. That takes no new process, and so works in a box that has met its limit on those.
func askToEnd(ctx context.Context, target driver.Target, box driver.Box) {
	if terminable, can := box.(driver.Terminable); can && terminable.WindDown(stopGrace) == nil {
		return
	}
	command := driver.Command{Argv: []string{"sh", "-c", stopScript}, Workdir: "/", User: "0"}
	if target.Traits().MapsIDs && !userns.HasRange() {
		command.User = ""
	}
	_, _ = driver.Run(ctx, box, command, driver.Streams{})
}

// WindDown gives the box's processes a moment to end by themselves, as at a shutdown.
func (l Live) WindDown() {
	if terminable, can := l.box.(driver.Terminable); can {
		_ = terminable.WindDown(driver.ShutdownGrace)
	}
}

// SetLimits changes the given limits of a running box.
func (l Live) SetLimits(limits cgroup.Limits) error {
	if resizable, ok := l.box.(driver.Resizable); ok {
		return resizable.SetLimits(limits)
	}
	return fmt.Errorf("the limits of %s cannot change while it runs: stop it first", l.ID)
}
