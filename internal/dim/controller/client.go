package controller

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"

	"paddock/internal/sys/refusal"
	"paddock/internal/sys/wire"
)

var (
	errDown  = errors.New("cannot reach the controller")
	errStale = errors.New("the controller is another build of dim")
)

// An endpoint is one API as a client sees it.
type endpoint struct {
	socket string // or else base is a TCP URL
	base   string
	header http.Header
}

func exchange[In, Out any](ctx context.Context, e endpoint, method, path string, in In) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	request, err := http.NewRequestWithContext(receivingNotes(ctx), method, cmp.Or(e.base, "http://controller")+path, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	request.Header = e.header
	transport := &http.Transport{DisableKeepAlives: true}
	if e.socket != "" {
		conn, err := wire.DialStream(e.socket)
		if err != nil {
			return out, fmt.Errorf("%w: %w", errDown, err)
		}
		defer conn.Close()
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	}
	response, err := transport.RoundTrip(request)
	// A Unix socket is reset only if its peer closed it with our request unread,
	// as a controller does that is being killed. So the call can be made again.
	if e.socket != "" && (errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)) {
		return out, fmt.Errorf("%w: %w", errDown, err)
	}
	if err != nil {
		return out, fmt.Errorf("the controller did not answer: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNoContent {
		return out, nil
	}
	if response.StatusCode < http.StatusMultipleChoices {
		err = json.NewDecoder(response.Body).Decode(&out)
		return out, err
	}
	var failed failure
	_ = json.NewDecoder(response.Body).Decode(&failed)
	err = errors.New(cmp.Or(failed.Error, response.Status))
	switch {
	case response.StatusCode == http.StatusConflict:
		err = errStale
	case response.StatusCode < http.StatusInternalServerError:
		err = &refusal.Error{Status: response.StatusCode, Err: err}
	}
	return out, err
}

// InWorkspace reports whether this process holds a workspace's grant.
func InWorkspace() bool { return os.Getenv("DIM_CONTROLLER_TOKEN") != "" }

// Ask calls the workspace API with this process's workspace grant.
func Ask[Out, In any](ctx context.Context, method, path string, in In) (out Out, err error) {
	e := endpoint{socket: os.Getenv("DIM_CONTROLLER_SOCKET"), header: http.Header{"Authorization": {"Bearer " + os.Getenv("DIM_CONTROLLER_TOKEN")}}}
	if e.socket == "" {
		e.base = strings.TrimSuffix(strings.TrimSuffix(os.Getenv("DIM_CONTROLLER_API"), "/"), "/api")
	}
	if !InWorkspace() || e.socket == "" && e.base == "" {
		return out, refusal.New("this works inside a workspace: it needs DIM_CONTROLLER_TOKEN, and DIM_CONTROLLER_SOCKET or DIM_CONTROLLER_API")
	}
	return exchange[In, Out](ctx, e, method, path, in)
}

// ErrHostOnly refuses, inside a workspace, a command that only the host may run.
func ErrHostOnly() error {
	return refusal.New("only the person on the host can do this; a workspace may create, read, comment on and wait for reviews, read CI runs, and request URLs")
}

// hostPaths is Locate for the commands that only the host may run.
func hostPaths() (Paths, error) {
	if InWorkspace() {
		return Paths{}, ErrHostOnly()
	}
	return Locate()
}

// Do makes the call. It first starts the controller, or replaces one of
// another build, if need be.
func (c Call[In, Out]) Do(ctx context.Context, in In) (out Out, err error) {
	paths, err := hostPaths()
	if err != nil {
		return out, err
	}
	if paths.checkListening() == nil {
		if out, err = c.try(ctx, paths, in); !errors.Is(err, errDown) && !errors.Is(err, errStale) {
			return out, err
		}
	}
	if err := ensure(ctx, paths); err != nil {
		return out, err
	}
	return c.try(ctx, paths, in)
}

// DoIfRunning is Do, but fails unless a controller of this build is running.
func (c Call[In, Out]) DoIfRunning(ctx context.Context, in In) (out Out, err error) {
	paths, err := hostPaths()
	if err == nil {
		err = paths.checkListening()
	}
	if err != nil {
		return out, err
	}
	return c.try(ctx, paths, in)
}

func (c Call[In, Out]) try(ctx context.Context, paths Paths, in In) (Out, error) {
	return exchange[In, Out](ctx, endpoint{socket: paths.AdminSocket, header: http.Header{buildHeader: {buildID()}}}, http.MethodPost, string(c), in)
}
