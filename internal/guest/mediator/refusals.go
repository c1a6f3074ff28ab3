//go:build linux

package mediator

import (
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// NotePrefix starts each line that init adds to a command's output.
const NotePrefix = "paddock: "

// All that a program says of these refusals is "Operation not permitted" or
// "Bad system call", so init adds a line with the cause.
const (
	namespaceCause = "%s was refused a new namespace, which sandboxes and containers need: to allow that, set `nested: true` in the recipe"
	listenerCause  = "%s was refused a seccomp listener, because a process can have only one, and the box has taken it"
	otherArchCause = "%s was ended for a 32-bit system call, which no box allows: use a 64-bit build of it"
)

func (m *Mediator) refuseOtherArch(c caller) error {
	m.tell(c, otherArchCause)
	if status, err := m.proc.status(int(c.thread)); err == nil && c.stillWaits() {
		_ = unix.Tgkill(status.pid, int(c.thread), unix.SIGSYS)
	}
	return unix.ENOSYS
}

// A Command is a running one, which can be told of refusals.
type Command struct {
	// PID is for the caller of Follow to set, once the command has started.
	PID atomic.Int64
	// stderr is the one that it was given. A program's own often leads to
	// another program, which would swallow the line.
	stderr int
	told   []string // lines
}

// Follow tells a command of the refusals that it meets, on its standard error.
func (m *Mediator) Follow(stderr uintptr) (*Command, error) {
	copied, err := unix.FcntlInt(stderr, unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	command := &Command{stderr: copied}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.running = append(m.running, command)
	return command, nil
}

// Ended must be called for each followed command, once it has ended or failed to start.
func (m *Mediator) Ended(command *Command) {
	m.mutex.Lock()
	m.running = slices.DeleteFunc(m.running, func(other *Command) bool { return other == command })
	m.mutex.Unlock()
	_ = unix.Close(command.stderr)
	m.reclaims.commandEnded()
}

// AnswersUserChange reports whether a change to this user waits for the mediator.
func (m *Mediator) AnswersUserChange(uid int) bool { return m.reclaims != nil && uid != m.User.UID }

// mostLines keeps a program with ever new names from flooding a command.
const mostLines = 64

// tell names a cause, once for each program, to the command that the caller
// descends from. If there is none, as for a daemon's child, it tells them all.
func (m *Mediator) tell(c caller, cause string) {
	status, err := m.proc.status(int(c.thread))
	if err != nil {
		return
	}
	// A thread may have a name of its own.
	status, err = m.proc.status(status.pid)
	if err != nil {
		return
	}
	line := NotePrefix + fmt.Sprintf(cause, strconv.Quote(status.name))
	var lineage []int
	for err == nil && status.pid > 1 && !slices.Contains(lineage, status.pid) {
		lineage = append(lineage, status.pid)
		status, err = m.proc.status(status.parent)
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	audience := m.running
	if i := slices.IndexFunc(audience, func(command *Command) bool { return slices.Contains(lineage, int(command.PID.Load())) }); i >= 0 {
		audience = audience[i : i+1]
	}
	for _, command := range audience {
		if len(command.told) < mostLines && !slices.Contains(command.told, line) {
			command.told = append(command.told, line)
			writeLine(command.stderr, line)
		}
	}
}

// writeLine does not wait for a stream that is full.
func writeLine(stream int, line string) {
	ending := "\n"
	if modes, err := unix.IoctlGetTermios(stream, unix.TCGETS); err == nil && modes.Oflag&unix.OPOST == 0 {
		ending = "\r\n" // a terminal in raw mode
	}
	if isReady(stream, unix.POLLOUT) {
		_, _ = unix.Write(stream, []byte(line+ending))
	}
}
