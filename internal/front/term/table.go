package term

import (
	"io"
	"os"
	"strings"
)

// A Table lines up columns. Cells are cleaned as by Line.
type Table struct {
	rows      [][]string
	hasHeader bool
}

// NewTable starts a table; without a header it is a plain aligned list.
func NewTable(header ...string) *Table {
	table := &Table{hasHeader: len(header) > 0}
	if table.hasHeader {
		table.Row(header...)
	}
	return table
}

// Row adds a row, which may be shorter than the others.
func (t *Table) Row(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = Line(cell)
	}
	t.rows = append(t.rows, row)
}

// Field adds a row with a label and a value, unless the value is empty.
func (t *Table) Field(label, value string) {
	if value != "" {
		t.Row(label+":", value)
	}
}

// Print writes the table, with a bold header on a terminal.
func (t *Table) Print(w io.Writer) error {
	var widths []int
	for _, row := range t.rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], Width(cell))
		}
	}
	var out strings.Builder
	for number, row := range t.rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell)
			line.WriteString(strings.Repeat(" ", widths[i]-Width(cell)+2))
		}
		text := strings.TrimRight(line.String(), " ")
		if number == 0 && t.hasHeader && Styled(w) {
			text = Bold.Paint(text)
		}
		out.WriteString(text + "\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// Styled reports whether w wants colour and weight.
func Styled(w io.Writer) bool {
	return IsTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
