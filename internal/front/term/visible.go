package term

import (
	"io"
	"slices"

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

// Section prints a title over indented rows of text that is under review, or
// nothing if there are no rows.
func Section(w io.Writer, title string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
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

// Column makes a row of each line.
func Column(lines []string) [][]string { return slices.Collect(slices.Chunk(lines, 1)) }
