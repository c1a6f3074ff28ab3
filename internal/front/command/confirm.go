package command

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/front/term"
)

const (
	pipeTimeout   = 3 * time.Second
	longestAnswer = 1024
)

// Interactive reports whether a person can be asked.
func (f *Frame) Interactive() bool { return term.IsTerminal(f.In) && term.IsTerminal(f.Err) }

// Confirm asks a question whose default is no. It takes exactly one line, and
// leaves the rest of stdin to whatever runs next. A silent pipe declines.
func (f *Frame) Confirm(question string) bool {
	term.Printf(f.Err, "%s [y/N] ", question)
	if !f.Interactive() {
		defer term.Printf(f.Err, "\n")
	}
	ctx := f.Ctx
	if !term.IsTerminal(f.In) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, pipeTimeout)
		defer cancel()
	}
	var line []byte
	for len(line) < longestAnswer {
		if !awaitInput(ctx, f.In) {
			return false
		}
		var next [1]byte
		if n, _ := f.In.Read(next[:]); n == 0 || next[0] == '\n' {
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

// TrustsAll reports whether the user has answered every question of trust ahead,
// for this command alone. The caller passes that on with each boot.
func TrustsAll() bool { return os.Getenv("DABS_TRUST") == "all" }

// WriteGrants lists what a recipe asks of this machine, under a heading.
func WriteGrants(w io.Writer, heading string, grants []string) {
	term.Printf(w, "%s\n", term.Line(heading))
	for _, grant := range grants {
		term.Printf(w, "  %s\n", term.Line(grant))
	}
}

// AskTrust shows what subject asks for. Only a person at a terminal can allow it.
func (f *Frame) AskTrust(subject string, grants []string) bool {
	WriteGrants(f.Err, subject+" asks to", grants)
	return f.Interactive() && f.Confirm("Trust it?")
}
