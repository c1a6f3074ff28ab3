// Package mcp offers dabs's boxes to agents as Model Context Protocol tools.
//
// It speaks the protocol itself, because the official SDK would initialise at
// each start of the binary, which is twice in every boot.
package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"paddock/internal/sys/version"
)

const (
	longestMessage = 16 << 20
	mostCalls      = 64
)

// The error codes of JSON-RPC.
const (
	codeParse   = -32700
	codeRequest = -32600
	codeMethod  = -32601
	codeParams  = -32602
)

type request struct {
	ID     json.RawMessage `json:"id"` // absent in a notification
	Method string          `json:"method"`
	Params struct {
		ProtocolVersion string          `json:"protocolVersion"`
		Name            string          `json:"name"`
		Arguments       json.RawMessage `json:"arguments"`
		RequestID       json.RawMessage `json:"requestId"`
	} `json:"params"`
}

type response struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// A connection answers one client. Tool calls run side by side.
type connection struct {
	tools   []tool
	running sync.WaitGroup

	writing sync.Mutex
	out     io.Writer
	hangUp  context.CancelCauseFunc

	mu      sync.Mutex
	cancels map[string]context.CancelCauseFunc // of the calls in progress, by id
}

var errWithdrawn = errors.New("the client cancelled the call")

// serve returns once in has ended, or ctx, and the calls in progress too.
func serve(parent context.Context, tools []tool, in io.Reader, out io.Writer) error {
	ctx, hangUp := context.WithCancelCause(parent)
	defer hangUp(nil)
	c := &connection{tools: tools, out: out, hangUp: hangUp, cancels: map[string]context.CancelCauseFunc{}}
	defer c.running.Wait()
	lines, ended := make(chan []byte), make(chan error, 1)
	go func() { ended <- readLines(ctx, in, lines) }()
	for {
		select {
		case line := <-lines:
			c.handle(ctx, line)
		case err := <-ended:
			return err
		case <-ctx.Done():
			if parent.Err() != nil {
				return nil // a signal is how clients stop a server
			}
			return context.Cause(ctx)
		}
	}
}

func readLines(ctx context.Context, in io.Reader, lines chan<- []byte) error {
	scanner := bufio.NewScanner(in)
	scanner.Buffer(nil, longestMessage)
	for scanner.Scan() {
		select {
		case lines <- bytes.Clone(bytes.TrimSpace(scanner.Bytes())):
		case <-ctx.Done():
			return nil
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("the client sent a message of over %d MiB: write a large file in parts", longestMessage>>20)
	}
	return scanner.Err()
}

func (c *connection) handle(ctx context.Context, line []byte) {
	var r request
	switch err := json.Unmarshal(line, &r); {
	case len(line) == 0:
	case err != nil && !json.Valid(line):
		c.refuse(nil, codeParse, "each line must be one JSON value: %v", err)
	case err != nil || r.Method == "":
		c.refuse(r.ID, codeRequest, "a request is one object with a method and named params")
	case r.Method == "notifications/cancelled":
		c.withdraw(r.Params.RequestID)
	case r.ID == nil:
	case r.Method == "initialize":
		answer(c, r.ID, greet(r.Params.ProtocolVersion))
	case r.Method == "ping":
		answer(c, r.ID, struct{}{})
	case r.Method == "tools/list":
		answer(c, r.ID, map[string][]tool{"tools": c.tools})
	case r.Method == "tools/call":
		c.call(ctx, r)
	default:
		c.refuse(r.ID, codeMethod, "no method %q", r.Method)
	}
}

type greeting struct {
	ProtocolVersion string              `json:"protocolVersion"`
	Capabilities    map[string]struct{} `json:"capabilities"`
	ServerInfo      map[string]string   `json:"serverInfo"`
	Instructions    string              `json:"instructions"`
}

func greet(revision string) greeting {
	if known := []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}; !slices.Contains(known, revision) {
		revision = known[0]
	}
	return greeting{revision, map[string]struct{}{"tools": {}}, map[string]string{"name": "dabs", "version": version.Number}, instructions}
}

func (c *connection) call(ctx context.Context, r request) {
	i := slices.IndexFunc(c.tools, func(t tool) bool { return t.Name == r.Params.Name })
	if i < 0 {
		c.refuse(r.ID, codeParams, "no tool %q", r.Params.Name)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	id := string(r.ID)
	if c.cancels[id] != nil {
		c.refuse(r.ID, codeRequest, "a call with the id %s is in progress", id)
		return
	} else if len(c.cancels) == mostCalls {
		answer(c, r.ID, failed(fmt.Errorf("%d calls are in progress: wait for one to end", mostCalls)))
		return
	}
	ctx, c.cancels[id] = context.WithCancelCause(ctx)
	c.running.Go(func() {
		result := c.tools[i].call(ctx, r.Params.Arguments)
		wanted := !errors.Is(context.Cause(ctx), errWithdrawn)
		c.mu.Lock()
		c.cancels[id](nil)
		delete(c.cancels, id)
		c.mu.Unlock()
		if wanted {
			answer(c, r.ID, result)
		}
	})
}

func (c *connection) withdraw(id json.RawMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.cancels[string(id)]; cancel != nil {
		cancel(errWithdrawn)
	}
}

func answer[T any](c *connection, id json.RawMessage, result T) {
	c.send(response{ID: id, Result: encode(result)})
}

func (c *connection) refuse(id json.RawMessage, code int, format string, args ...any) {
	c.send(response{ID: id, Error: &rpcError{code, fmt.Sprintf(format, args...)}})
}

func (c *connection) send(r response) {
	r.Version = "2.0"
	c.writing.Lock()
	defer c.writing.Unlock()
	if _, err := c.out.Write(append(encode(r), '\n')); err != nil {
		c.hangUp(fmt.Errorf("answer the client: %w", err))
	}
}

// encode is for our own types, which always encode. Models read the result, so
// < and & stay as they are.
func encode[T any](value T) json.RawMessage {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(data.Bytes())
}
