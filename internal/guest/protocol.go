//go:build linux

package guest

import (
	"slices"
	"syscall"
	"time"

	"paddock/internal/guest/process"
	"paddock/internal/sys/locale"
	"paddock/internal/sys/wire"
)

type operation int

const (
	opRun      operation = iota // files: the streams
	opStart                     // files: those of a session
	opTerminal                  // the reply's files: master and slave
	opArchive                   // files: a pipe
	opExtract                   // files: a pipe
	opSignal                    // only after opRun, on its connection
	opDiscard                   // files: outputs that jobs left running still write to
	opSocket                    // the reply's file: a TCP socket of the box's network
	opDetached                  // answered only once the box is
	opWindDown                  // answered once the commands have ended
	opShutDown                  // opWindDown, after which init ends too
)

// noFile stands for /dev/null, or for no terminal, among a request's indexes.
const noFile = -1

// A request asks init for one thing.
type request struct {
	Op       operation
	Command  process.Encoded
	Zones    []locale.Zone `json:",omitempty"`
	Streams  [3]int        // indexes of files
	Terminal int           // index of the controlling terminal
	Path     wire.Text     // what to copy
	Signal   syscall.Signal
	Domain   int           // of a socket
	Grace    time.Duration `json:",omitempty"`
}

// commandRequest comes with the host's data for the command's time zone.
func commandRequest(op operation, command process.Command) request {
	r := request{Op: op, Command: command.Encode(), Streams: [3]int{noFile, noFile, noFile}, Terminal: noFile}
	if zone, found := locale.ZoneIn(slices.Concat(command.Defaults, command.Env)); found {
		r.Zones = []locale.Zone{zone}
	}
	return r
}

// A reply ends a request, unless it only says that the command is suspended.
type reply struct {
	process.Failure
	Status    int
	Suspended bool
	Notes     string `json:",omitempty"` // lines for the command's standard error
}
