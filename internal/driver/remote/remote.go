// Package remote runs boxes on another machine. The same program runs there as
// an agent, behind ssh or kubectl, and boots the box on copies of its mounts.
//
// What the box writes is fetched into the mounts' own folders, as if it had
// written there. So whatever protects the host from a local box's writes also
// protects it from a remote box, and from the agent too.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"paddock/internal/driver"
	"paddock/internal/driver/remote/mirror"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A Transport is a way to the machine on which agents run.
type Transport interface {
	driver.Images
	// Check refuses what cannot be enforced there. It contacts nothing.
	Check(needs driver.Needs) error
	// Try finds out whether boxes can run there, and leaves none behind.
	Try(ctx context.Context, d *Driver) error
	// Route says how to start the agent for a box.
	Route(ref driver.Ref) Route
	// Explain says why a route failed. It wraps driver.ErrGone if the box's files are lost.
	Explain(ref driver.Ref, failure error) error
}

// A Provisioner is a Transport that makes a machine for each box, from the box's
// image. The agent then runs inside the box, and not beside it.
type Provisioner interface {
	// Provision makes the machine, with volumes whose sources are relative to the agent's folder.
	Provision(ctx context.Context, spec driver.Spec, volumes []driver.Mount) error
	// Confine holds the machine to the box's network policy, which an agent inside it cannot do.
	Confine(ctx context.Context, d *Driver, spec driver.Spec) error
	// Release deletes the machine.
	Release(ref driver.Ref) error
}

// A Driver runs boxes on one server or cluster.
type Driver struct {
	Transport
	// Server is the user's name for it.
	Server string
	// Program is the dabs that becomes the agent; empty is this one.
	Program string
	Note    func(message string)
	// Unusable, if set, is the answer to every request that needs the far end.
	Unusable error

	attempts      sync.Map // by the key of their route
	sendingLayers sync.Mutex
}

// A record is what a box's folder keeps of it.
type record struct {
	Version state.Version `json:"version"`
	Mounts  []mount       `json:"mounts"`
	// Booted is false while the far end can hold no work.
	Booted  bool `json:"booted"`
	Limited bool `json:"limited,omitempty"`
}

func recordPath(ref driver.Ref) string { return filepath.Join(ref.Dir, "remote.json") }

// isKnown is false for a box of which the far end has nothing.
func isKnown(ref driver.Ref) bool { return filetree.Exists(recordPath(ref)) }

func (d *Driver) program() string {
	self, _ := os.Executable()
	return cmp.Or(d.Program, self)
}

func (d *Driver) Name() string { return d.Server }

func (*Driver) Traits() driver.Traits { return driver.Traits{ForeignKernel: true} }

// Enforceable implements driver.Target. Only the boot finds out what the server can do.
func (d *Driver) Enforceable(_ context.Context, needed, _ cgroup.Limits) (cgroup.Limits, error) {
	return cgroup.Limits{}, d.Transport.Check(driver.Needs{Limits: needed})
}

func (*Driver) HoldsFiles(ref driver.Ref) bool { return isKnown(ref) }

func (d *Driver) Alive(ref driver.Ref) (bool, error) {
	if !isKnown(ref) {
		return false, nil
	}
	answer, err := d.ask(context.Background(), ref, request{Op: opAlive})
	return answer.Alive, unlessGone(err)
}

func (d *Driver) Ping(ref driver.Ref) error {
	if !isKnown(ref) {
		return nil
	}
	_, err := d.connection(context.Background(), ref)
	return err
}

func unlessGone(err error) error {
	if errors.Is(err, driver.ErrGone) {
		return nil
	}
	return err
}

func (d *Driver) Open(ref driver.Ref) (driver.Box, error) {
	alive, err := d.Alive(ref)
	if err == nil && !alive {
		err = driver.ErrGone
	}
	return box{d, ref}, err
}

// Stop implements driver.Driver. The box's files stay at the far end, and are fetched.
func (d *Driver) Stop(ref driver.Ref) error {
	if !isKnown(ref) {
		return nil
	}
	closePorts(ref)
	if _, err := d.ask(context.Background(), ref, request{Op: opStop}); err != nil {
		return unlessGone(err)
	}
	return unlessGone(d.Fetch(context.Background(), ref))
}

// Remove implements driver.Driver. It removes nothing until all work is fetched.
func (d *Driver) Remove(ref driver.Ref) error {
	if r, err := state.ReadJSON[record](recordPath(ref)); err == nil && !r.Booted {
		_ = d.Abandon(ref) // the failure to boot has said what is wrong
		return nil
	}
	if err := d.Stop(ref); err != nil {
		return err
	}
	if err := d.Ping(ref); errors.Is(err, driver.ErrGone) {
		d.Note(fmt.Sprintf("%v; what %s did since it was last fetched is lost", err, ref.Instance))
	}
	if err := d.release(ref); err != nil {
		return err
	}
	return os.RemoveAll(ref.Dir)
}

func (d *Driver) Abandon(ref driver.Ref) error {
	closePorts(ref)
	err := d.release(ref)
	return errors.Join(err, os.RemoveAll(ref.Dir))
}

func (d *Driver) release(ref driver.Ref) error {
	if !isKnown(ref) {
		return nil
	}
	if provisioner, provisions := d.Transport.(Provisioner); provisions {
		defer d.disconnect(ref)
		return provisioner.Release(ref)
	}
	_, err := d.ask(context.Background(), ref, request{Op: opRemove})
	return err
}

// Listen has a box's agent accept connections on every address, and returns the port.
func (d *Driver) Listen(ctx context.Context, ref driver.Ref) (uint16, error) {
	answer, err := d.ask(ctx, ref, request{Op: opListen})
	return answer.Port, err
}

// CanConnect reports whether a box's agent can connect to an address.
func (d *Driver) CanConnect(ctx context.Context, ref driver.Ref, address string) (bool, error) {
	answer, err := d.ask(ctx, ref, request{Op: opConnect, Name: mirror.Text(address)})
	return answer.Alive, err
}
