//go:build linux

package native

import (
	"io/fs"
	"os"
	"strconv"
	"time"

	"paddock/internal/driver"
	"paddock/internal/net/policy"
	"paddock/internal/sys/locale"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// text is a string that survives JSON byte for byte: arguments and file names
// need not be UTF-8.
type text string

func (t text) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(t)), nil }

func (t *text) UnmarshalText(quoted []byte) error {
	s, err := strconv.Unquote(string(quoted))
	*t = text(s)
	return err
}

func convert[To, From ~string](values []From) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = To(value)
	}
	return converted
}

// A plan is the first message to init, and comes with the lock file and the
// listener. An empty message follows once the IDs are mapped, and another if
// the box is detached.
type plan struct {
	Dir       text
	Hostname  string
	Layers    []text  // lowest first
	Above     []entry // a layer over the image
	Below     []entry // a layer under it, which shows only where the image has nothing
	Binds     []bind
	Sockets   []text // box paths
	Volatile  bool
	Network   policy.Policy
	Env       []text
	Workdir   text
	HomeFiles bool // see driver.HomeFiles
	Account   account
	HasRange  bool
	Exact     bool
	Limits    limitsPlan
	Trust     trust
	Nested    driver.NestedEngine
	// UsersFolders are the binds that driver.Spec.UsersFolders is about. Their sources stay the host's paths.
	UsersFolders []bind
	ByRoot       bool // the invoking user is root
	Apart        bool // see userns.Child.MapIDsApart

	pack *os.File // of authorities; it comes after the listener

	FitsLocale bool
	Zones      []locale.Zone // for the box to have the data of
}

// An entry is a directory, link or file that a box is given at boot.
type entry struct {
	Path     text
	Mode     fs.FileMode
	Content  text `json:",omitempty"` // a link's target or a file's bytes
	CopyOf   text `json:",omitempty"` // a host file that supplies the bytes instead
	Packed   span `json:",omitzero"`  // or a part of the plan's pack that does
	UsersOwn bool `json:",omitempty"` // else root's
}

type bind struct {
	Source, Target text
	ReadOnly       bool
}

// An account is who a command runs as.
type account struct {
	userns.Owner
	Groups []uint32
	Name   string
	Home   text
}

// booted is init's answer to the plan. It comes with a listener for each of the
// plan's sockets, then the network's files.
type booted struct {
	Error string
	Errno int
}

// expectMessages is for both ends to call while the box is being built.
func expectMessages() {
	wire.Expect[booted]()
	wire.Expect[request]()
	wire.Expect[reply]()
}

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
	Argv, Env, Defaults []text
	Zones               []locale.Zone `json:",omitempty"`
	Path                text          // the working directory, or what to copy
	User                string
	Streams             [3]int // indexes of files
	Terminal            int    // index of the controlling terminal
	Signal              int
	Domain              int           // of a socket
	Grace               time.Duration `json:",omitempty"`
}

func commandRequest(op operation, command driver.Command) request {
	return request{
		Op: op, Argv: convert[text](command.Argv), Env: convert[text](command.Env), Defaults: convert[text](command.Defaults),
		Path: text(command.Workdir), User: command.User, Streams: [3]int{noFile, noFile, noFile}, Terminal: noFile,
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
