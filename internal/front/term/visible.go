package term

import (
	"io"

	"paddock/internal/sys/visible"
)

// Visible is Safe for code under review: on a terminal, a character that could
// steer it is spelled out, not dropped, since it may be the point of the change.
func Visible(w io.Writer) io.Writer {
	if !IsTerminal(w) {
		return w
	}
	return visible.NewWriter(w)
}

// Section prints a title over indented rows of text that is under review.
func Section(w io.Writer, title string, rows [][]string) {
	Printf(w, "%s\n", title)
	table := NewTable()
	for _, row := range rows {
		cells := []string{""}
		for _, cell := range row {
			cells = append(cells, visible.Line(cell))
		}
		table.Row(cells...)
	}
	_ = table.Print(w)
}
