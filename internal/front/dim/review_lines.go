package dim

import (
	"errors"
	"regexp"
	"strconv"

	"github.com/spf13/cobra"

	"paddock/internal/change"
)

// lineFlags lets a command take a batch of line comments.
func lineFlags(cmd *cobra.Command, batch *[]change.LineComment) {
	add := func(side change.Side) func(string) error {
		return func(value string) error {
			comment, err := parseLineComment(value)
			comment.Side = side
			*batch = append(*batch, comment)
			return err
		}
	}
	cmd.Flags().Func("line", "a `comment` on lines of the result, as 'PATH:LINE[-LINE]: TEXT'; may be repeated", add(change.NewSide))
	cmd.Flags().Func("old-line", "like --line, a `comment` on lines of the file before the change", add(change.OldSide))
}

// parseLineComment takes the first line number that has a colon on each side as the end of the path.
func parseLineComment(value string) (change.LineComment, error) {
	parts := regexp.MustCompile(`(?s)^(.+?):(\d{1,9})(?:-(\d{1,9}))?: ?(.*)$`).FindStringSubmatch(value)
	if parts == nil {
		return change.LineComment{}, errors.New("write it as in 'src/a.go:12: why?' or 'src/a.go:12-14: why?'")
	}
	line, _ := strconv.Atoi(parts[2])
	endLine, _ := strconv.Atoi(parts[3])
	return change.LineComment{Path: parts[1], Line: line, EndLine: endLine, Text: parts[4]}, nil
}
