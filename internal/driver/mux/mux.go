// Package mux carries many connections over the input and output of one
// program: ssh, kubectl, or a container engine that is attached to a box.
package mux

import (
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"
)

type pipes struct {
	io.Reader
	io.WriteCloser
}

// Client starts the session of the side that started the program. Window is how
// many bytes of each stream the other side may make it buffer.
func Client(in io.Reader, out io.WriteCloser, window uint32) (*yamux.Session, error) {
	return yamux.Client(pipes{in, out}, config(window))
}

// Server is Client for the other side.
func Server(in io.Reader, out io.WriteCloser, window uint32) (*yamux.Session, error) {
	return yamux.Server(pipes{in, out}, config(window))
}

// config turns the time limits off: neither a slow link nor a paused box is a dead one.
func config(window uint32) *yamux.Config {
	c := yamux.DefaultConfig()
	c.LogOutput, c.MaxStreamWindowSize = io.Discard, window
	c.EnableKeepAlive, c.ConnectionWriteTimeout = false, time.Hour
	c.StreamOpenTimeout, c.StreamCloseTimeout = 0, 0
	return c
}

// A Conn is a stream that can stand in for a TCP connection.
type Conn struct{ net.Conn }

// CloseWrite is a stream's Close, which ends only its sending.
func (c Conn) CloseWrite() error { return c.Close() }
