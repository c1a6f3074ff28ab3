package remote

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/hashicorp/yamux"

	"paddock/internal/driver"
	"paddock/internal/driver/remote/mirror"
	"paddock/internal/guest/process"
	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/wire"
)

// The agent's first line is its greeting and the version of all that follows:
// streams that each start with a request and end with a reply.
const (
	greeting        = "dabs-agent "
	protocolVersion = "3"
)

// window is large so that a distant server can fill its link.
const window = 4 << 20

type operation string

const (
	opAlive   operation = "alive"
	opPrepare operation = "prepare"
	opLayer   operation = "layer"
	opKeep    operation = "keep"
	opHas     operation = "has"
	opBoot    operation = "boot"
	opDetach  operation = "detach"
	opStop    operation = "stop"
	opRemove  operation = "remove"
	opList    operation = "list"
	opGet     operation = "get"
	opPut     operation = "put"
	opRun     operation = "run"
	opSignal  operation = "signal"
	opStart   operation = "start"
	opLog     operation = "log"
	opAttach  operation = "attach"
	opLeave   operation = "leave"
	opResize  operation = "resize"
	opWait    operation = "wait"
	opState   operation = "state"
	opWatch   operation = "watch"
	opSend    operation = "send"
	opScreen  operation = "screen"
	opArchive operation = "archive"
	opExtract operation = "extract"
	opDial    operation = "dial"
	opListen  operation = "listen"
	opConnect operation = "connect"
	opReport  operation = "report"
	opAllow   operation = "allow"
	opUsage   operation = "usage"
)

type request struct {
	Op       operation `json:"op"`
	Instance string    `json:"instance"`

	Spec *boxSpec `json:"spec,omitempty"`
	// Name is a layer, a path in the box or an address.
	Name    mirror.Text    `json:"name,omitempty"`
	Port    uint16         `json:"port,omitempty"`
	Follow  bool           `json:"follow,omitempty"`
	Pattern policy.Pattern `json:"pattern,omitzero"`

	Mount   int             `json:"mount,omitempty"`
	Tree    mirror.Tree     `json:"tree,omitzero"`
	Digest  string          `json:"digest,omitempty"`
	Files   []mirror.Entry  `json:"files,omitempty"`
	Changes []mirror.Change `json:"changes,omitempty"`

	// A foreground command goes by the number Run, and a detached one by Command.Name.
	// With that, Run tells apart its attached clients.
	Command process.Encoded `json:"command,omitzero"`
	Run     uint64          `json:"run,omitempty"`
	// Signal goes by name, as numbers differ between systems.
	Signal string      `json:"signal,omitempty"`
	Size   driver.Size `json:"size,omitzero"`
	// Message is what to type.
	Message wire.Text `json:"message,omitempty"`
	// Merged asks for both outputs as one, in order.
	Merged bool `json:"merged,omitempty"`
}

// A boxSpec is a driver.Spec without what belongs to one machine.
type boxSpec struct {
	Layers                 []string
	Warm                   []string `json:",omitempty"` // the keys of layers that the agent has kept
	KeepsChanges           bool     `json:",omitempty"`
	Architecture           string   // of the layers
	Host                   bool
	Mounts                 []mount
	Env                    []wire.Text
	Workdir, User          string
	Network                policy.Policy
	Limits                 cgroup.Limits
	Links                  []driver.Link
	GitConfig              string
	Detachable, Persistent bool
}

// A mount is a mirrored folder, or a small file that is sent once.
type mount struct {
	Source   mirror.Text `json:"source,omitempty"` // never sent
	Target   string      `json:"target"`
	Tree     mirror.Tree `json:"tree"`
	IsFile   bool        `json:"isFile,omitempty"`
	FileData []byte      `json:"fileData,omitempty"`
	Internal bool        `json:"internal,omitempty"` // see driver.Mount
}

type reply struct {
	process.Failure
	// More says that another reply follows.
	More   bool          `json:"more,omitempty"`
	Status int           `json:"status,omitempty"`
	State  driver.State  `json:"state,omitzero"`
	Screen driver.Screen `json:"screen,omitzero"`

	Alive   bool           `json:"alive,omitempty"`
	Same    bool           `json:"same,omitempty"`
	Layers  []string       `json:"layers,omitempty"` // those that are missing
	Entries []mirror.Entry `json:"entries,omitempty"`
	Made    []bool         `json:"made,omitempty"`
	Port    uint16         `json:"port,omitempty"`
	Report  gateway.Report `json:"report,omitzero"`
	Usage   cgroup.Usage   `json:"usage,omitzero"`
}

// The kinds of frame. The client's data follows its request bare, to the stream's end.
const (
	messageFrame byte = iota
	outFrame
	errFrame
)

const largestFrame = 256 << 20

// A stream carries one request.
type stream struct {
	*yamux.Stream
	writing sync.Mutex
}

// A frameWriter writes frames of one kind.
type frameWriter struct {
	stream *stream
	kind   byte
}

func (w frameWriter) Write(data []byte) (int, error) {
	frame := binary.BigEndian.AppendUint32([]byte{w.kind}, uint32(len(data)))
	w.stream.writing.Lock()
	defer w.stream.writing.Unlock()
	if _, err := w.stream.Write(append(frame, data...)); err != nil {
		return 0, err
	}
	return len(data), nil
}

func send[T any](s *stream, message T) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = frameWriter{s, messageFrame}.Write(data)
	return err
}

// receive returns the next message. Output before it goes to the writers, which may be nil.
func receive[T any](s *stream, out, errs io.Writer) (message T, err error) {
	for {
		var header [5]byte
		if _, err := io.ReadFull(s, header[:]); err != nil {
			return message, errCut
		}
		size := binary.BigEndian.Uint32(header[1:])
		if size > largestFrame {
			return message, fmt.Errorf("a message is over the limit of %d MiB", largestFrame>>20)
		}
		data := make([]byte, size)
		if _, err := io.ReadFull(s, data); err != nil {
			return message, errCut
		}
		switch kind := header[0]; {
		case kind == messageFrame:
			// A setting that this side does not know must not be dropped.
			decoder := json.NewDecoder(bytes.NewReader(data))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(&message); err != nil {
				return message, fmt.Errorf("the two ends do not understand each other (%w): install the same release of dabs on both", err)
			}
			return message, nil
		case kind == outFrame && out != nil:
			_, err = out.Write(data)
		case kind == errFrame && errs != nil:
			_, err = errs.Write(data)
		}
		if err != nil {
			return message, err
		}
	}
}

var errCut = errors.New("the connection was cut")
