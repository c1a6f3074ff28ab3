//go:build linux

package guest

import (
	"slices"
	"time"

	"paddock/internal/guest/process"
	"paddock/internal/sys/locale"
	"paddock/internal/sys/wire"
)

type operation int

const (
	opRun      operation = iota // files: the streams
	opStart                     // files: the streams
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
	Op                  operation
	Argv, Env, Defaults []wire.Text
	Zones               []locale.Zone `json:",omitempty"`
	Path                wire.Text     // the working directory, or what to copy
	User                string
	Streams             [3]int // indexes of files
	Terminal            int    // index of the controlling terminal
	Signal              int
	Domain              int           // of a socket
	Grace               time.Duration `json:",omitempty"`
}

func commandRequest(op operation, command process.Command) request {
	return request{
		Op: op, Argv: wire.Texts(command.Argv), Env: wire.Texts(command.Env), Defaults: wire.Texts(command.Defaults),
		Path: wire.Text(command.Workdir), User: command.User, Streams: [3]int{noFile, noFile, noFile}, Terminal: noFile,
		Zones: zonesFor(command),
	}
}

// A reply ends a request, unless it only says that the command is suspended.
type reply struct {
	Status    int
	Error     string
	Suspended bool
	Notes     string `json:",omitempty"` // lines for the command's standard error
}

// zonesFor returns the host's data for a command's TZ.
func zonesFor(command process.Command) []locale.Zone {
	if zone, found := locale.ZoneIn(slices.Concat(command.Defaults, command.Env)); found {
		return []locale.Zone{zone}
	}
	return nil
}
