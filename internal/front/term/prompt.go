package term

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	pipePatience  = 3 * time.Second
	longestAnswer = 1024
)

// Streams are a command's standard streams.
type Streams struct{ In, Out, Err *os.File }

// Standard returns the streams of this process.
func Standard() Streams { return Streams{os.Stdin, os.Stdout, os.Stderr} }

// Interactive reports whether a person can be asked.
func (s Streams) Interactive() bool { return IsTerminal(s.In) && IsTerminal(s.Err) }

// Confirm asks a question whose default is no. It takes exactly one line, and
// leaves the rest of stdin to whatever runs next. A silent pipe declines.
func (s Streams) Confirm(ctx context.Context, question string) bool {
	Printf(s.Err, "%s [y/N] ", question)
	if !s.Interactive() {
		defer Printf(s.Err, "\n")
	}
	if !IsTerminal(s.In) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, pipePatience)
		defer cancel()
	}
	var line []byte
	for len(line) < longestAnswer {
		if !awaitInput(ctx, s.In) {
			return false
		}
		var next [1]byte
		if n, _ := s.In.Read(next[:]); n == 0 || next[0] == '\n' {
			break
		}
		line = append(line, next[0])
	}
	answer := strings.ToLower(strings.TrimSpace(string(line)))
	return answer == "y" || answer == "yes"
}

func awaitInput(ctx context.Context, file *os.File) bool {
	const sliceMillis = 50
	for ctx.Err() == nil {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLIN}}, sliceMillis)
		if n > 0 || (err != nil && !errors.Is(err, unix.EINTR)) {
			return n > 0
		}
	}
	return false
}
