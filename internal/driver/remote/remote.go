// Package remote runs boxes on another machine. The same program runs there as
// an agent, behind ssh or kubectl, and boots the box on copies of its mounts.
//
// What the box writes is fetched into the mounts' own folders, as if it had
// written there. So all that guards a repository from a local box, its private
// Git directory above all, guards it from a remote one, and from the agent too.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"paddock/internal/driver"
	"paddock/internal/driver/remote/mirror"
	"paddock/internal/image"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
)

// A Site is a place where agents run.
type Site interface {
	// Images makes what the site's boxes boot.
	Images() driver.Images
	// Check refuses what the site cannot enforce. It contacts nothing.
	Check(needs driver.Needs) error
	// Try finds out whether boxes can run at the site, and leaves none behind.
	Try(ctx context.Context, d *Driver) error
	// Provide makes what a box's agent runs in, with the given volumes.
	Provide(ctx context.Context, spec driver.Spec, volumes []Volume) error
	// Confine holds a provided box to its network policy, where the agent cannot.
	Confine(ctx context.Context, d *Driver, spec driver.Spec) error
	Route(ref driver.Ref) Route
	// Explain says why a route failed. It wraps driver.ErrGone if the box's files are no more.
	Explain(ref driver.Ref, failure error) error
	// Release undoes Provide.
	Release(ref driver.Ref) error
}

// A Volume is a folder below the agent's own that the box must see.
type Volume struct {
	Path, Target string
	ReadOnly     bool
}

// A Driver runs boxes at one site.
type Driver struct {
	Site Site
	// Server is the user's name for the site.
	Server string
	// Program is the dabs that becomes the agent; empty is this one.
	Program string
	Note    func(message string)
	// Unusable, if set, is the answer to every request that needs the site.
	Unusable error

	attempts      sync.Map // by the key of their route
	sendingLayers sync.Mutex
}

// A record is what a box's folder keeps of it.
type record struct {
	Version int     `json:"version"`
	Mounts  []mount `json:"mounts"`
	// Booted is false while the far end can hold no work.
	Booted  bool `json:"booted"`
	Limited bool `json:"limited,omitempty"`
}

const recordVersion = 1

func recordPath(ref driver.Ref) string { return filepath.Join(ref.Dir, "remote.json") }

// isKnown is false for a box of which the far end has nothing.
func isKnown(ref driver.Ref) bool {
	_, err := os.Lstat(recordPath(ref))
	return !errors.Is(err, fs.ErrNotExist)
}

func (d *Driver) program() string {
	self, _ := os.Executable()
	return cmp.Or(d.Program, self)
}

// An attempt is a connection, or the failure to make it.
type attempt struct {
	result func() (*connection, error)
}

// connection gives the one connection of a route. A failure stands for a few
// seconds, so that a command waits for a dead server once.
func (d *Driver) connection(ctx context.Context, ref driver.Ref) (*connection, error) {
	if d.Unusable != nil {
		return nil, d.Unusable
	}
	route, fresh := d.Site.Route(ref), &attempt{}
	fresh.result = sync.OnceValues(func() (*connection, error) {
		c, err := connect(ctx, route, d.program())
		if err != nil && ctx.Err() == nil {
			err = d.explain(ref, err)
		}
		go func() {
			if c != nil {
				<-c.ended
			}
			time.Sleep(5 * time.Second)
			d.attempts.CompareAndDelete(route.Key, fresh)
		}()
		return c, err
	})
	current, _ := d.attempts.LoadOrStore(route.Key, fresh)
	return current.(*attempt).result()
}

func (d *Driver) explain(ref driver.Ref, failure error) error {
	err := d.Site.Explain(ref, failure)
	if errors.Is(err, driver.ErrGone) {
		return err
	}
	return &driver.UnreachableError{Server: d.Server, Cause: err}
}

// Disconnect makes the next request for a box connect afresh.
func (d *Driver) Disconnect(ref driver.Ref) { d.attempts.Delete(d.Site.Route(ref).Key) }

// A call is a request under way.
type call struct {
	*stream
	driver     *Driver
	connection *connection
	ref        driver.Ref
}

func (d *Driver) begin(ctx context.Context, ref driver.Ref, r request) (*call, error) {
	connection, err := d.connection(ctx, ref)
	if err != nil {
		return nil, err
	}
	c := &call{stream: &stream{}, driver: d, connection: connection, ref: ref}
	r.Instance = ref.Instance
	if c.Stream, err = connection.streams.OpenStream(); err != nil || send(c.stream, r) != nil {
		return nil, c.cut()
	}
	return c, nil
}

func (c *call) cut() error { return c.driver.explain(c.ref, c.connection.explain(errCut)) }

// reply waits for the next reply; see receive.
func (c *call) reply(out, errs io.Writer) (reply, error) {
	answer, err := receive[reply](c.stream, out, errs)
	if errors.Is(err, errCut) {
		return answer, c.cut()
	}
	return answer, cmp.Or(err, answer.failure())
}

// finish sends the request's data, if there is any, and waits for the last reply.
func (c *call) finish(data func(io.Writer) error) (reply, error) {
	var failure error
	if data != nil {
		failure = data(c.Stream)
	}
	_ = c.Close()
	answer, err := c.reply(nil, nil)
	if failure != nil && !c.connection.streams.IsClosed() {
		return answer, failure
	}
	return answer, err
}

// ask makes a request that has one reply and no data.
func (d *Driver) ask(ctx context.Context, ref driver.Ref, r request) (reply, error) {
	c, err := d.begin(ctx, ref, r)
	if err != nil {
		return reply{}, err
	}
	return c.finish(nil)
}

// Name implements driver.Target.
func (d *Driver) Name() string { return d.Server }

// Traits implements driver.Target.
func (*Driver) Traits() driver.Traits { return driver.Traits{ForeignKernel: true} }

// Enforceable implements driver.Target. Only the boot finds out what the server can do.
func (d *Driver) Enforceable(_ context.Context, needed, _ cgroup.Limits) (cgroup.Limits, error) {
	return cgroup.Limits{}, d.Site.Check(driver.Needs{Limits: needed})
}

// BuildImage implements driver.Images.
func (d *Driver) BuildImage(ctx context.Context, request driver.ImageRequest) (image.Image, error) {
	return d.Site.Images().BuildImage(ctx, request)
}

// OpenImage implements driver.Images.
func (d *Driver) OpenImage(ctx context.Context, request driver.ImageRequest) (driver.BootImage, error) {
	return d.Site.Images().OpenImage(ctx, request)
}

// HoldsFiles implements driver.Syncer.
func (*Driver) HoldsFiles(ref driver.Ref) bool { return isKnown(ref) }

// Alive implements driver.Driver.
func (d *Driver) Alive(ref driver.Ref) (bool, error) {
	if !isKnown(ref) {
		return false, nil
	}
	answer, err := d.ask(context.Background(), ref, request{Op: opAlive})
	return answer.Alive, unlessGone(err)
}

// Ping implements driver.Syncer.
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

// Open implements driver.Driver.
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
	return d.catchUp(context.Background(), ref, false)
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

// Abandon implements driver.Syncer.
func (d *Driver) Abandon(ref driver.Ref) error {
	closePorts(ref)
	return errors.Join(d.release(ref), os.RemoveAll(ref.Dir))
}

func (d *Driver) release(ref driver.Ref) error {
	if !isKnown(ref) {
		return nil
	}
	if d.Site.Route(ref).Mode == ServerMode {
		_, err := d.ask(context.Background(), ref, request{Op: opRemove})
		return err
	}
	defer d.Disconnect(ref)
	return d.Site.Release(ref)
}

// Log writes the output of a box's detached command so far or, if following, until it ends.
func (d *Driver) Log(ctx context.Context, ref driver.Ref, w io.Writer, follow bool) error {
	c, err := d.begin(ctx, ref, request{Op: opLog, Follow: follow})
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.reply(w, nil)
	return err
}

// IsLogging reports whether a box's detached command, or a job of it, still runs.
func (d *Driver) IsLogging(ctx context.Context, ref driver.Ref) (bool, error) {
	answer, err := d.ask(ctx, ref, request{Op: opLogging})
	return answer.Alive, err
}

// Listen has a box's agent accept connections on every address, and returns the port.
func (d *Driver) Listen(ctx context.Context, ref driver.Ref) (uint16, error) {
	answer, err := d.ask(ctx, ref, request{Op: opListen})
	return answer.Port, err
}

// Reaches reports whether a box's agent can connect to an address.
func (d *Driver) Reaches(ctx context.Context, ref driver.Ref, address string) (bool, error) {
	answer, err := d.ask(ctx, ref, request{Op: opReach, Name: mirror.Text(address)})
	return answer.Alive, err
}
