//go:build linux

package guest

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"paddock/internal/guest/process"
	"paddock/internal/sys/wire"
)

// links connect the caller's streams to one command. Only anonymous pipes are
// handed over. Through any other descriptor the box could reopen, chmod or type
// into something of the host's, so those are relayed.
type links struct {
	client   Client
	forBox   []*os.File // the request's files
	boxEnds  []*os.File // those of them that we made
	outputs  []*output
	terminal *terminal
	done     chan struct{}
	// cutOff says that the command was hung up on or killed. Its terminal then
	// closes, or a shell that it started would wait there for ever.
	cutOff bool
}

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

// connect fills in the request's streams. The caller must finish the links,
// even after an error.
func (c Client) connect(r *request, streams process.Streams) (*links, error) {
	l := &links{client: c, done: make(chan struct{})}
	var files [3]*os.File
	files[0], _ = streams.In.(*os.File)
	files[1], _ = streams.Out.(*os.File)
	files[2], _ = streams.Err.(*os.File)
	var terminals [3]*os.File
	writers := [3]io.Writer{nil, streams.Out, streams.Err}
	for i, absent := range [3]bool{streams.In == nil, streams.Out == nil, streams.Err == nil} {
		var err error
		switch kind := classify(files[i], absent); {
		case kind == nullStream:
		case kind == pipeStream:
			r.Streams[i] = l.give(openToAll(files[i]))
		case kind == terminalStream:
			terminals[i] = files[i]
		case i == 0:
			r.Streams[i], err = l.relayInput(streams.In)
		case i == 2 && (streams.Out == streams.Err || sameFile(files[1], files[2])):
			// One pipe keeps the two in order.
			r.Streams[i] = r.Streams[1]
		default:
			r.Streams[i], err = l.relayOutput(writers[i])
		}
		if err != nil {
			return l, err
		}
	}
	if terminals == [3]*os.File{} {
		return l, nil
	}
	return l, l.relayTerminal(r, terminals)
}

func sameFile(a, b *os.File) bool {
	aInfo, aErr := a.Stat()
	bInfo, bErr := b.Stat()
	return aErr == nil && bErr == nil && os.SameFile(aInfo, bInfo)
}

// openToAll lets any of the box's users open /dev/stdout and the like. A pipe has no other name.
func openToAll(pipe *os.File) *os.File {
	_ = pipe.Chmod(0o666)
	return pipe
}

func (l *links) give(file *os.File) int {
	l.forBox = append(l.forBox, file)
	return len(l.forBox) - 1
}

func (l *links) giveAway(file *os.File) int {
	_ = unix.SetNonblock(int(file.Fd()), false) // as programs expect of their streams
	l.boxEnds = append(l.boxEnds, file)
	return l.give(file)
}

func (l *links) closeBoxEnds() {
	wire.CloseAll(l.boxEnds)
	l.boxEnds = nil
}

func (l *links) relayInput(from io.Reader) (int, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return noFile, err
	}
	go func() {
		_, _ = io.Copy(ours, from)
		_ = ours.Close()
	}()
	return l.giveAway(openToAll(theirs)), nil
}

func (l *links) relayOutput(to io.Writer) (int, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return noFile, err
	}
	l.outputs = append(l.outputs, startOutput(ours, to))
	return l.giveAway(openToAll(theirs)), nil
}

func (l *links) forwardSignals(signals <-chan os.Signal, forward func(os.Signal)) {
	for {
		select {
		case signal := <-signals:
			forward(signal)
		case signal := <-l.terminal.signals():
			l.terminal.handle(signal, forward)
		case <-l.done:
			return
		}
	}
}

// finish delivers the last output and gives the terminal back.
func (l *links) finish() {
	close(l.done)
	l.closeBoxEnds()
	var unfinished []*os.File
	for _, o := range l.outputs {
		defer o.from.Close()
		hangsUp := l.cutOff && l.terminal != nil && o.from == l.terminal.master
		if !o.finish() && !hangsUp {
			unfinished = append(unfinished, o.from)
		}
	}
	l.terminal.release()
	if len(unfinished) > 0 {
		// A job that was left running would die at its next write.
		_, _ = l.client.call(request{Op: opDiscard}, unfinished...)
	}
}

// An output copies from a pipe or terminal of the box to the caller.
type output struct {
	from   *os.File
	to     io.Writer
	copied chan error
}

func startOutput(from *os.File, to io.Writer) *output {
	o := &output{from, to, make(chan error, 1)}
	go func() {
		// The bare interfaces keep io.Copy from splicing, which fails on appended files.
		_, err := io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			_ = from.Close() // as a broken pipe would tell the command
		}
		o.copied <- err
	}()
	return o
}

// finish copies what is written so far, without waiting for jobs that hold the
// other end. It reports whether there are none.
func (o *output) finish() bool {
	_ = o.from.SetReadDeadline(time.Unix(1, 0))
	if !errors.Is(<-o.copied, os.ErrDeadlineExceeded) {
		return true
	}
	raw, err := o.from.SyscallConn()
	if err != nil {
		return true
	}
	const mostBuffered = 1 << 20 // the largest pipe
	buffer := make([]byte, 16<<10)
	for total := 0; total <= mostBuffered; {
		var n int
		_ = raw.Control(func(fd uintptr) { n, err = unix.Read(int(fd), buffer) })
		if n <= 0 {
			return !errors.Is(err, unix.EAGAIN)
		}
		_, _ = o.to.Write(buffer[:n])
		total += n
	}
	return false
}
