package command

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"paddock/internal/front/term"
	"paddock/internal/git"
)

// neutralFolder is where the pager is chosen and run. In the current folder a box may
// have written a repository's settings, or a program that a relative path would find.
const neutralFolder = "/"

// A Pager shows a diff as the user's Git would. The zero value is plain output.
type Pager struct {
	// Colour says whether the text should have it.
	Colour bool
	line   string // for sh; empty if there is no pager
}

// FindPager reads the variables and the user's own Git settings, and no repository's.
func (f *Frame) FindPager() Pager {
	if !term.IsTerminal(f.Out) {
		return Pager{}
	}
	settings := map[string]string{}
	all, _ := git.User(neutralFolder).Settings(f.Ctx) // without them, the defaults serve
	for _, s := range all {
		if s.Scope != "local" && s.Scope != "worktree" {
			settings[s.Key] = s.Value
		}
	}
	colour, isSet := settings["color.diff"]
	if !isSet {
		colour, isSet = settings["color.ui"]
	}
	turnedOff := isSet && isOff(colour)
	return Pager{Colour: term.Styled(f.Out) && !turnedOff, line: choosePager(settings)}
}

func isOff(value string) bool {
	return value == "" || git.OneOf(strings.ToLower(value), "false no off 0 never")
}

// choosePager follows Git's order: GIT_PAGER, pager.diff, core.pager, PAGER, less.
func choosePager(settings map[string]string) string {
	forDiff, hasOwn := settings["pager.diff"]
	if hasOwn && isOff(forDiff) {
		return ""
	}
	if line, isSet := os.LookupEnv("GIT_PAGER"); isSet {
		return line
	}
	if hasOwn && !git.OneOf(strings.ToLower(forDiff), "true yes on 1") {
		return forDiff
	}
	if line, isSet := settings["core.pager"]; isSet {
		return line
	}
	if line, isSet := os.LookupEnv("PAGER"); isSet {
		return line
	}
	if _, err := exec.LookPath("less"); err != nil {
		return ""
	}
	return "less"
}

// IsOn reports whether a program shows the text.
func (p Pager) IsOn() bool { return p.line != "" && p.line != "cat" }

// Page shows what write writes, and returns when the reader has left the pager.
// The text goes on as it is, so write must make it safe for a terminal.
func (f *Frame) Page(p Pager, write func(io.Writer) error) error {
	if !p.IsOn() {
		return write(f.Out)
	}
	f.CatchSignals() // Ctrl-C is the pager's, and must not end us while it has the terminal
	cmd := exec.Command("/bin/sh", "-c", p.line)
	cmd.Dir, cmd.Stdout, cmd.Stderr = neutralFolder, f.Out, f.Err
	cmd.Env = append([]string{"LESS=FRX", "LV=-c"}, cmd.Environ()...) // the user's own values win
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot start your pager: %w", err)
	}
	input := &pagerInput{Writer: pipe}
	writeErr := write(input)
	_ = pipe.Close()
	_ = cmd.Wait()
	// Other statuses are the pager's way to report a key, such as Ctrl-C.
	if status := cmd.ProcessState.ExitCode(); status == 126 || status == 127 {
		return fmt.Errorf("your pager %q does not run: correct GIT_PAGER, core.pager or PAGER, or add --no-pager", p.line)
	}
	if input.left {
		return nil
	}
	return writeErr
}

// A pagerInput notices that the reader left before the end, which is no failure.
type pagerInput struct {
	io.Writer
	left bool
}

func (in *pagerInput) Write(data []byte) (int, error) {
	n, err := in.Writer.Write(data)
	in.left = in.left || errors.Is(err, syscall.EPIPE)
	return n, err
}
