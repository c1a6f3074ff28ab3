package command

import (
	"io"
	"os"

	"paddock/internal/front/term"
)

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
