//go:build linux

package guest

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"paddock/internal/guest/process"
	"paddock/internal/guest/terminal"
	"paddock/internal/sys/termfilter"
)

type streamKind int

const (
	nullStream streamKind = iota
	pipeStream
	terminalStream
	otherStream
)

// classify takes a stream's file, or nil if it has none.
func classify(file *os.File, absent bool) streamKind {
	if absent {
		return nullStream
	} else if file == nil {
		return otherStream
	}
	fd := int(file.Fd())
	var stat unix.Stat_t
	var filesystem unix.Statfs_t
	if unix.Fstat(fd, &stat) != nil {
		return nullStream
	}
	isDevice := stat.Mode&unix.S_IFMT == unix.S_IFCHR
	switch {
	case isDevice && stat.Rdev == unix.Mkdev(1, 3):
		return nullStream
	case isDevice && term.IsTerminal(fd):
		return terminalStream
	case unix.Fstatfs(fd, &filesystem) == nil && filesystem.Type == unix.PIPEFS_MAGIC:
		return pipeStream
	}
	return otherStream
}

// connect fills in the request's streams. Only anonymous pipes are handed over.
// Through any other descriptor the box could reopen, chmod or type into something
// of the host's, so those are relayed.
func (f *foreground) connect(r *request, streams process.Streams) error {
	var files [3]*os.File
	files[0], _ = streams.In.(*os.File)
	files[1], _ = streams.Out.(*os.File)
	files[2], _ = streams.Err.(*os.File)
	var terminals [3]*os.File
	writers := [3]io.Writer{nil, streams.Out, streams.Err}
	isAskedFor := r.Command.Terminal != nil
	for i, absent := range [3]bool{streams.In == nil, streams.Out == nil, streams.Err == nil} {
		var err error
		switch kind := classify(files[i], absent); {
		case isAskedFor && (i < 2 || absent || streams.AreMerged()):
			r.Streams[i] = onTerminal
		case kind == nullStream:
		case kind == pipeStream:
			r.Streams[i] = f.give(openToAll(files[i]))
		case kind == terminalStream && !isAskedFor:
			terminals[i], r.Streams[i] = files[i], onTerminal
		case i == 0:
			r.Streams[i], err = f.relayInput(streams.In)
		case i == 2 && streams.AreMerged():
			// One pipe keeps the two in order.
			r.Streams[i] = r.Streams[1]
		default:
			r.Streams[i], err = f.relayOutput(termfilter.IfTerminal(writers[i], nil))
		}
		if err != nil {
			return err
		}
	}
	switch {
	case isAskedFor:
		if _, err := f.openTerminal(r, *r.Command.Terminal, terminal.Screen(streams.Out)); err != nil {
			return err
		}
		terminal.Feed(f.master, streams.In)
	case terminals != [3]*os.File{}:
		return f.relayUsersTerminal(r, terminals)
	}
	return nil
}

// onTerminal marks a request's stream until the box has opened that terminal.
const onTerminal = noFile - 1

// openTerminal has init make the command's terminal, and returns the command's end.
func (f *foreground) openTerminal(r *request, size terminal.Size, screen io.Writer) (slave *os.File, err error) {
	ends, err := f.client.call(request{Op: opTerminal, Command: process.Encoded{User: r.Command.User}})
	if err != nil {
		return nil, err
	}
	r.Terminal = f.giveAway(ends[1])
	for i, index := range r.Streams {
		if index == onTerminal {
			r.Streams[i] = r.Terminal
		}
	}
	f.master, err = terminal.Pollable(ends[0])
	if err != nil {
		return nil, err
	}
	f.outputs[f.master] = process.StartOutput(f.master, screen)
	return ends[1], terminal.Resize(f.master, size)
}

func (f *foreground) relayUsersTerminal(r *request, terminals [3]*os.File) (err error) {
	f.user, err = terminal.New(terminals)
	if err != nil {
		return err
	}
	slave, err := f.openTerminal(r, f.user.Size(), f.user.Screen)
	if err != nil {
		return err
	}
	// The output is already being relayed, and the command may print before Start is called.
	f.user.Take()
	return f.user.Configure(slave)
}

// openToAll lets any of the box's users open /dev/stdout and the like. A pipe has no other name.
func openToAll(pipe *os.File) *os.File {
	_ = pipe.Chmod(0o666)
	return pipe
}

// give adds a file to the request, and returns its index.
func (f *foreground) give(file *os.File) int {
	f.forBox = append(f.forBox, file)
	return len(f.forBox) - 1
}

// giveAway is give for a file that we close once the request is sent.
func (f *foreground) giveAway(file *os.File) int {
	_ = unix.SetNonblock(int(file.Fd()), false) // as programs expect of their streams
	f.boxEnds = append(f.boxEnds, file)
	return f.give(file)
}

func (f *foreground) relayInput(from io.Reader) (int, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return noFile, err
	}
	go func() {
		_, _ = io.Copy(ours, from)
		_ = ours.Close()
	}()
	return f.giveAway(openToAll(theirs)), nil
}

func (f *foreground) relayOutput(to io.Writer) (int, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return noFile, err
	}
	f.outputs[ours] = process.StartOutput(ours, to)
	return f.giveAway(openToAll(theirs)), nil
}
