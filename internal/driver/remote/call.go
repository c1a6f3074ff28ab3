package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"paddock/internal/driver"
)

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
	route, fresh := d.Route(ref), &attempt{}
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
	err := d.Explain(ref, failure)
	if errors.Is(err, driver.ErrGone) {
		return err
	}
	return &driver.UnreachableError{Server: d.Server, Cause: err}
}

// disconnect makes the next request for a box connect afresh.
func (d *Driver) disconnect(ref driver.Ref) { d.attempts.Delete(d.Route(ref).Key) }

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
	c.Stream, err = connection.streams.OpenStream()
	if err == nil {
		err = send(c.stream, r)
	}
	if err != nil {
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
	return answer, cmp.Or(err, answer.Err())
}

// await is reply, but returns as soon as ctx ends, even if the link is stuck. Output is
// dropped from then on, so that the agent is never left waiting to write it.
func (c *call) await(ctx context.Context, out io.Writer) (reply, error) {
	var answer reply
	shown, replied := &gate{to: out}, make(chan error, 1)
	go func() {
		var err error
		answer, err = c.reply(shown, nil)
		replied <- err
	}()
	select {
	case err := <-replied:
		return answer, err
	case <-ctx.Done():
		shown.shut()
		return reply{}, ctx.Err()
	}
}

// abandon closes the stream, which cancels a request that is still under way.
func (c *call) abandon() { go c.Close() }

// A gate passes output on until it is shut.
type gate struct {
	mutex sync.Mutex
	to    io.Writer // or nil
}

func (g *gate) Write(output []byte) (int, error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.to == nil {
		return len(output), nil
	}
	return g.to.Write(output)
}

func (g *gate) shut() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.to = nil
}

// finish sends the request's data, and waits for the last reply. Output before
// that goes to out. Either may be nil.
func (c *call) finish(data func(io.Writer) error, out io.Writer) (reply, error) {
	var failure error
	if data != nil {
		failure = data(c.Stream)
	}
	_ = c.Close()
	answer, err := c.reply(out, nil)
	if failure != nil && !c.connection.streams.IsClosed() {
		return answer, failure
	}
	return answer, err
}

// transfer makes a request that has one reply; see finish.
func (d *Driver) transfer(ctx context.Context, ref driver.Ref, r request, data func(io.Writer) error, out io.Writer) (reply, error) {
	c, err := d.begin(ctx, ref, r)
	if err != nil {
		return reply{}, err
	}
	return c.finish(data, out)
}

// ask is transfer with no data in either direction.
func (d *Driver) ask(ctx context.Context, ref driver.Ref, r request) (reply, error) {
	return d.transfer(ctx, ref, r, nil, nil)
}
