package session

import (
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"paddock/internal/guest/activity"
	"paddock/internal/guest/process"
	"paddock/internal/guest/screen"
	"paddock/internal/guest/terminal"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/memory"
	"paddock/internal/sys/wire"
)

// FileCount is how many files Detached.Start hands over.
const FileCount = 3

// A Command is a started one, as its session needs it.
type Command struct {
	// Output is a pipe or a terminal's master, whose reads do not block. Serve takes it over.
	Output *os.File
	Signal func(syscall.Signal) error
	Wait   func() End

	// Keys is nil for a command without a terminal, and the fields below are then unused.
	// One write to it is never mixed with another.
	Keys   io.Writer
	Size   terminal.Size
	Resize func(terminal.Size) error
	// EditsLines reports whether the terminal is in canonical mode. It is nil where that cannot be known.
	EditsLines func() bool
	Signs      *activity.Signs
}

// An End is how a command ended.
type End struct {
	Status int
	Lost   bool   // see process.State
	Notes  string // lines to add to its log
}

type session struct {
	Command
	statusFile *os.File

	// answering is read-locked for each request that has yet to be answered.
	answering sync.RWMutex
	// saving is held for a write to the status file, and is taken before mutex.
	saving sync.Mutex
	// typing holds a value while a message or a client's keys are typed.
	typing  chan struct{}
	answers chan string
	// ready is closed once the command can read a message, and ended once its status is final.
	ready, ended   chan struct{}
	becomeReady    func()
	printed, saved beacon
	// hasViewEnded says that a client has left memory to give back.
	hasViewEnded atomic.Bool

	// mutex guards the rest.
	mutex                    sync.Mutex
	log                      *capped.Log
	unlogged                 []byte // see logOutput
	record                   record
	recordChore, screenChore chore
	clients                  map[*client]bool
	screen                   *screen.Screen    // nil without a terminal
	events                   []screen.Event    // that the screen has found in the latest output
	tracker                  *activity.Tracker // nil unless the command is an agent
	ticker                   *time.Timer
	tickAt                   time.Time // zero unless the ticker is set
}

func newSession(command Command, statusFile, logFile *os.File) *session {
	s := &session{
		Command: command, statusFile: statusFile, log: capped.NewLog(logFile), record: readRecord(statusFile),
		typing: make(chan struct{}, 1), ready: make(chan struct{}), ended: make(chan struct{}), clients: map[*client]bool{},
	}
	s.becomeReady = sync.OnceFunc(func() { close(s.ready) })
	s.recordChore = chore{pause: recordPause, run: s.saveRecord}
	s.screenChore = chore{pause: screenPause, run: s.saveScreen}
	if s.Keys != nil {
		s.openTerminal()
	}
	return s
}

// Serve takes over the files from Detached.Start, and returns when the command has
// ended and no job of it holds its output.
func Serve(files []*os.File, command Command) {
	statusFile, logFile, listener := files[0], files[1], files[2]
	s := newSession(command, statusFile, logFile)
	defer s.awaitAnswers()
	stopTrimming := memory.KeepTrimmed()
	defer stopTrimming()
	defer wire.CloseAll(files)
	defer command.Output.Close()
	output := process.StartOutput(command.Output, s)
	go wire.Serve(listener, s.serve)

	end := command.Wait()
	// The log comes first, so that whoever sees the status finds the last words there.
	isComplete := output.Finish()
	s.note(end.Notes)
	s.flushLog()
	if isComplete {
		_ = logFile.Close()
	}
	_ = listener.Close()
	s.saveEnd(end)
	close(s.ended)
	if !isComplete {
		_, _ = io.Copy(s, command.Output)
		s.flushLog()
	}
}

// note adds lines of our own to the output.
func (s *session) note(lines string) {
	if s.screen != nil {
		lines = strings.ReplaceAll(lines, "\n", "\r\n")
	}
	if lines != "" {
		_, _ = io.WriteString(s, lines)
	}
}

// Write takes all of the command's output, in order.
func (s *session) Write(output []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.screen == nil {
		s.broadcast(output)
	} else {
		s.show(output)
		s.listen()
	}
	s.logOutput(output)
	return len(output), nil
}

func (s *session) serve(conn *wire.Conn) {
	r, files, err := wire.Receive[request](conn)
	if err != nil {
		return
	}
	s.answering.RLock()
	defer s.answering.RUnlock()
	defer wire.CloseAll(files)
	left := make(chan struct{})
	go func() {
		defer close(left)
		_, _, _ = wire.Receive[request](conn) // the client says no more, so this waits for it to go
	}()
	var answer reply
	switch {
	case r.Op == opAttach && len(files) == 2:
		err = s.attach(files[0], files[1], left)
	case r.Op == opWatch:
		s.watch(conn, left)
	case r.Op == opReady:
		err = s.awaitReady(left)
	case r.Op == opSend:
		err = s.send(string(r.Message), left)
	case r.Op == opScreen:
		answer.Screen, err = s.currentScreen()
	case r.Op == opSignal:
		err = s.Signal(r.Signal)
	case r.Op == opResize:
		s.mutex.Lock()
		err = s.resize(r.Size)
		s.mutex.Unlock()
	default:
		err = process.ErrOutdated
	}
	answer.Failure = process.FailureOf(err)
	_ = wire.Send(conn, answer)
}

// awaitAnswers keeps a process that ends with Serve from leaving a request unanswered,
// or a client without the last output. A signal may well end the command before its
// sender has been told that it arrived.
func (s *session) awaitAnswers() {
	answered := make(chan struct{})
	go func() {
		s.answering.Lock()
		defer s.answering.Unlock()
		close(answered)
	}()
	select {
	case <-answered:
	case <-time.After(clientPatience):
	}
}
