package git

import (
	"context"
	"os"
	"slices"
	"strings"
)

// Revisions select all that Wanted leads to and Except does not.
type Revisions struct{ Wanted, Except []string }

// String spells them as Git reads them under --stdin.
func (v Revisions) String() string {
	var text strings.Builder
	text.WriteString(Lines(v.Wanted))
	for _, id := range v.Except {
		text.WriteString("^" + id + "\n")
	}
	return text.String()
}

// RevList returns the lines that git rev-list prints with the given options.
func (r Repo) RevList(ctx context.Context, v Revisions, options ...string) ([]string, error) {
	// Git reads its input where it meets --stdin, and a --not must come after that.
	// Options such as --ignore-missing must come before.
	at := slices.Index(options, "--not")
	if at < 0 {
		at = len(options)
	}
	listing, err := r.Feed(ctx, v.String(), slices.Concat([]string{"rev-list"}, options[:at], []string{"--stdin"}, options[at:])...)
	return strings.FieldsFunc(listing, func(c rune) bool { return c == '\n' }), err
}

// Pack writes the selected objects to a file that the caller has opened.
func (r Repo) Pack(ctx context.Context, to *os.File, v Revisions, options ...string) error {
	args := append([]string{"pack-objects", "--quiet", "--revs", "--stdout"}, options...)
	return r.Stream(ctx, strings.NewReader(v.String()), to, args...)
}
