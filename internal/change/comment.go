package change

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/git"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/visible"
)

// Limits on one batch of line comments.
const (
	MaxLineComments = 200
	// MaxBatchText is for all their texts together.
	MaxBatchText = 64 << 10
	// MaxQuote is for the code that one comment quotes. Quote cuts what is longer.
	MaxQuote = 2 << 10

	maxPath = 4096
)

// A Side is one of the two versions of a file that a diff compares.
type Side string

const (
	OldSide Side = "old"
	NewSide Side = "new"
)

// A LineComment is about a line of a change, or a range of lines.
type LineComment struct {
	// Path is the file's, as in File.Path. On the old side it may be its OldPath.
	Path string `json:"path"`
	// Side is the version that the line numbers count in. Empty means NewSide.
	Side Side `json:"side,omitempty"`
	Line int  `json:"line"`
	// EndLine is the last line of a range, or 0.
	EndLine int `json:"endLine,omitempty"`
	// Code is those lines as they were shown, each with its newline. Set.Quote fills it in.
	Code string `json:"code,omitempty"`
	Text string `json:"text"`
}

func (c LineComment) lastLine() int { return max(c.Line, c.EndLine) }

// Where names the comment's lines, as in src/a.go:12-14. It is safe to print.
func (c LineComment) Where() string {
	where := visible.Line(c.Path) + ":" + strconv.Itoa(c.Line)
	if c.lastLine() > c.Line {
		where += "-" + strconv.Itoa(c.EndLine)
	}
	if c.Side == OldSide {
		where += " (before the change)"
	}
	return where
}

// CheckComments refuses a batch that is malformed or over a limit.
func CheckComments(batch []LineComment) error {
	if len(batch) > MaxLineComments {
		return refusal.New("there are %d line comments, and the limit is %d: send them in parts", len(batch), MaxLineComments)
	}
	size := 0
	for _, c := range batch {
		switch {
		case c.Path == "" || len(c.Path) > maxPath:
			return refusal.New("a line comment needs the path of a file, of at most %d bytes", maxPath)
		case c.Side != "" && c.Side != OldSide && c.Side != NewSide:
			return refusal.New("the comment on %s has an unknown side: use %s or %s", c.Where(), OldSide, NewSide)
		case c.Line < 1 || c.EndLine != 0 && c.EndLine < c.Line:
			return refusal.New("the comment on %s needs a line from 1 up, or a range that ends after it starts", visible.Line(c.Path))
		case strings.TrimSpace(c.Text) == "":
			return refusal.New("the comment on %s is empty", c.Where())
		case len(c.Code) > MaxQuote:
			return refusal.New("the comment on %s quotes over %d KiB of code", c.Where(), MaxQuote>>10)
		}
		size += len(c.Text)
	}
	if size > MaxBatchText {
		return refusal.New("the line comments are longer than %d KiB together: send them in parts", MaxBatchText>>10)
	}
	return nil
}

// Quote checks a batch, and returns a copy in which each comment that had no Code has
// its lines from this change. A file or line that the change does not have is refused.
func (s *Set) Quote(ctx context.Context, batch []LineComment) ([]LineComment, error) {
	if err := CheckComments(batch); err != nil {
		return nil, err
	}
	batch = slices.Clone(batch)
	var name, content string // of the last file read, as comments come file by file
	for i, c := range batch {
		if c.Code != "" {
			continue
		}
		wanted, err := s.blobName(c)
		if err != nil {
			return nil, err
		}
		if wanted != name {
			blob, err := s.repo.Blob(ctx, wanted)
			if git.ExitedWith(err, 128) {
				return nil, refusal.New("cannot comment on %s: the file has no lines on that side of the change", c.Where())
			} else if err != nil {
				return nil, err
			}
			name, content = wanted, string(blob)
		}
		if batch[i].Code, err = quoteLines(content, c); err != nil {
			return nil, err
		}
	}
	return batch, nil
}

// blobName is Git's name for the version of the file that a comment is about.
func (s *Set) blobName(c LineComment) (string, error) {
	i := slices.IndexFunc(s.Files, func(f File) bool { return f.Path == c.Path || c.Side == OldSide && f.OldPath == c.Path })
	switch {
	case i < 0:
		return "", refusal.New("cannot comment on %s: the change does not touch that file; give its path as the diff does", c.Where())
	case s.Files[i].Binary:
		return "", refusal.New("cannot comment on %s: the lines of that file are not shown", c.Where())
	case c.Side != OldSide:
		return s.shownTo + ":" + c.Path, nil
	case s.Files[i].OldPath != "":
		return s.shownFrom + ":" + s.Files[i].OldPath, nil
	}
	return s.shownFrom + ":" + c.Path, nil
}

func quoteLines(content string, c LineComment) (string, error) {
	const cutMark = "…\n"
	var quote strings.Builder
	number := 0
	for line := range strings.Lines(content) {
		number++
		if number >= c.Line && number <= c.lastLine() && quote.Len() <= MaxQuote {
			quote.WriteString(withoutLineEnd(line) + "\n")
		}
	}
	if number < c.lastLine() {
		return "", refusal.New("cannot comment on %s: the file ends at line %d", c.Where(), number)
	}
	code := strings.ToValidUTF8(quote.String(), "\uFFFD")
	if len(code) > MaxQuote {
		code = strings.ToValidUTF8(code[:MaxQuote-len(cutMark)], "") + cutMark
	}
	return code, nil
}

func withoutLineEnd(line string) string {
	return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
}

// FormatComments makes one message of a remark on the whole change and a batch. Either
// may be empty. Each line of code starts with ">" and each that a person wrote with "|",
// so neither can pose as another comment or a command, and nothing in it steers a terminal.
func FormatComments(remark string, batch []LineComment) string {
	var message strings.Builder
	writeMarked(&message, "|", remark)
	for _, c := range batch {
		if message.Len() > 0 {
			message.WriteString("\n")
		}
		fmt.Fprintf(&message, "On %s:\n", c.Where())
		writeMarked(&message, ">", c.Code)
		writeMarked(&message, "|", c.Text)
	}
	return message.String()
}

func writeMarked(message *strings.Builder, mark, text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintf(message, "  %s %s\n", mark, visible.Code(withoutLineEnd(line)))
	}
}
