package session

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"paddock/internal/guest/process"
	"paddock/internal/guest/terminal"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/wire"
)

// FileCount is how many files Detached.Start hands over.
const FileCount = 3

// clientPatience is how long a client that reads nothing may hold up the command and the other clients.
const clientPatience = 5 * time.Second

// A Command is a started one, as its session needs it.
type Command struct {
	// Output is a pipe or a terminal's master, whose reads do not block. Serve takes it over.
	Output *os.File
	// Keys is nil for a command without a terminal, and Resize is then not called.
	Keys   io.Writer
	Resize func(terminal.Size) error
	Signal func(syscall.Signal) error
	// Wait returns the command's status, and any lines to add to its log.
	Wait func() (status int, notes string)
}

type session struct {
	Command
	log *capped.Log

	// answering is read-locked for each request that has yet to be answered.
	answering sync.RWMutex

	mutex sync.Mutex
	// clients has the output pipe of each attached client, and a channel for the
	// reason that it is detached. It is nil once the command has ended.
	clients map[*os.File]chan<- error
}

// Serve takes over the files from Detached.Start, and returns when the command has
// ended and no job of it holds its output.
func Serve(files []*os.File, command Command) {
	statusFile, logFile, listener := files[0], files[1], files[2]
	s := &session{Command: command, log: capped.NewLog(logFile), clients: map[*os.File]chan<- error{}}
	defer s.awaitAnswers()
	defer wire.CloseAll(files)
	defer command.Output.Close()
	output := process.StartOutput(command.Output, s)
	go wire.Serve(listener, s.serve)

	status, notes := command.Wait()
	// The log comes first, so that whoever sees the status finds the last words there.
	isComplete := output.Finish()
	_, _ = io.WriteString(s, notes)
	if isComplete {
		_ = logFile.Close()
	}
	_ = listener.Close()
	_, _ = statusFile.WriteAt(fmt.Appendf(nil, statusFormat, status), 0)
	_ = statusFile.Sync()
	_ = statusFile.Close()
	s.detachAll()
	if !isComplete {
		_, _ = io.Copy(s, command.Output)
	}
}

// Write takes all of the command's output, in order.
func (s *session) Write(output []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for client := range s.clients {
		_ = client.SetWriteDeadline(time.Now().Add(clientPatience))
		if _, err := client.Write(output); err != nil {
			s.detach(client, errors.New("this client fell behind the command's output, and was detached: attach again"))
		}
	}
	return s.log.Write(output)
}

func (s *session) serve(conn *wire.Conn) {
	r, files, err := wire.Receive[request](conn)
	defer wire.CloseAll(files)
	if len(files) == 0 {
		s.answering.RLock()
		defer s.answering.RUnlock()
	}
	switch {
	case err != nil:
	case len(files) == 2:
		err = s.attach(conn, files[0], files[1])
	case r.Message != nil && s.Keys != nil:
		_, err = io.WriteString(s.Keys, *r.Message+"\r")
	case r.Message == nil && r.Resize == nil:
		err = s.Signal(r.Signal)
	case s.Keys == nil:
		err = process.ErrNoTerminal
	default:
		err = s.Resize(*r.Resize)
	}
	_ = wire.Send(conn, process.FailureOf(err))
}

// awaitAnswers keeps a process that ends with Serve from leaving a request unanswered.
// A signal may well end the command before its sender has been told that it arrived.
func (s *session) awaitAnswers() {
	s.answering.Lock()
	defer s.answering.Unlock()
}

// attach returns when the client is detached.
func (s *session) attach(conn *wire.Conn, keys, output *os.File) error {
	detached := make(chan error, 1)
	s.mutex.Lock()
	hasEnded := s.clients == nil
	if !hasEnded {
		s.clients[output] = detached
	}
	s.mutex.Unlock()
	if hasEnded {
		return process.ErrEnded
	}
	terminal.Feed(cmp.Or(s.Keys, io.Discard), keys)
	go func() {
		_, _, _ = wire.Receive[request](conn) // the client says no more, so this waits for it to go
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.detach(output, nil)
	}()
	return <-detached
}

// detach needs the mutex held.
func (s *session) detach(client *os.File, reason error) {
	if detached, isAttached := s.clients[client]; isAttached {
		detached <- reason
		delete(s.clients, client)
	}
}

func (s *session) detachAll() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for client := range s.clients {
		s.detach(client, nil)
	}
	s.clients = nil
}
