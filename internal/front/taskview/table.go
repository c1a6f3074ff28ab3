package taskview

import (
	"slices"
	"strings"
	"time"

	"paddock/internal/front/term"
	"paddock/internal/task"
)

// The columns, in their order.
const (
	nameColumn = iota
	statusColumn
	ageColumn
	recipeColumn
	changeColumn
)

const (
	gap           = "  "
	longestRecipe = 12
	// shortestName is the width that names keep while other columns can give way.
	shortestName = 20
)

// A Table lines up tasks, a row to each, within a width.
type Table struct {
	widths []int // 0 for a column that is left out
	now    time.Time
	paint  func(term.Style, string) string
}

func headings() []string { return []string{"NAME", "STATUS", "FOR", "RECIPE", "CHANGE"} }

func (t Table) cells(s task.Summary) []string {
	return []string{term.Line(s.Name), Status(s.Standing), age(s.Since, t.now), term.Line(s.Recipe), Size(s.Change)}
}

// NewTable measures the tasks. Where they do not fit, names are cut, and then columns go.
func NewTable(tasks []task.Summary, width int, now time.Time, styled bool) Table {
	t := Table{now: now, paint: term.Painter(styled)}
	for _, heading := range headings() {
		t.widths = append(t.widths, len(heading))
	}
	for _, s := range tasks {
		for i, cell := range t.cells(s) {
			t.widths[i] = max(t.widths[i], term.Width(cell))
		}
	}
	t.widths[recipeColumn] = min(t.widths[recipeColumn], longestRecipe)
	longestName := t.widths[nameColumn]
	t.widths[nameColumn] = min(longestName, shortestName)
	for _, column := range []int{recipeColumn, changeColumn, ageColumn} {
		if t.Width() > width {
			t.widths[column] = 0
		}
	}
	t.widths[nameColumn] = max(1, min(longestName, t.widths[nameColumn]+width-t.Width()))
	return t
}

// Width is that of every row.
func (t Table) Width() int {
	total := -len(gap)
	for _, width := range t.widths {
		if width > 0 {
			total += width + len(gap)
		}
	}
	return total
}

// Header is the row of headings, without a style.
func (t Table) Header() string { return t.join(headings()) }

// Row is a task's row.
func (t Table) Row(s task.Summary) string {
	cells := t.cells(s)
	cells[statusColumn] = t.paint(StyleOf(s.Standing), cells[statusColumn])
	return t.join(cells)
}

func (t Table) join(cells []string) string {
	var shown []string
	for i, cell := range cells {
		if t.widths[i] > 0 {
			shown = append(shown, term.Pad(cell, t.widths[i]))
		}
	}
	return strings.Join(shown, gap)
}

// List is the text of `dabs tasks`. With byProject, each project's tasks have a heading.
func List(tasks []task.Summary, width int, now time.Time, styled, byProject bool) string {
	t := NewTable(tasks, width, now, styled)
	lines := []string{t.paint(term.Bold, strings.TrimRight(t.Header(), " "))}
	var projects []string // in the order of their most urgent tasks
	for _, s := range tasks {
		if !slices.Contains(projects, s.Project) {
			projects = append(projects, s.Project)
		}
	}
	for _, project := range projects {
		if byProject {
			lines = append(lines, "")
			for _, line := range term.Wrap(term.Line(term.Tilde(project)), width, 4) {
				lines = append(lines, t.paint(term.Bold, line))
			}
		}
		for _, s := range tasks {
			if s.Project == project {
				lines = append(lines, t.entry(s, width)...)
			}
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

// entry is a task's row, and below it what there is to read or do.
func (t Table) entry(s task.Summary, width int) (lines []string) {
	row := s
	// A name is there to be typed, so a long one gets a line of its own and stays whole.
	if term.Width(s.Name) > t.widths[nameColumn] {
		lines, row.Name = append(lines, term.Line(s.Name)), ""
	}
	lines = append(lines, strings.TrimRight(t.Row(row), " "))
	note := func(style term.Style, text string, most int) {
		for _, line := range term.Wrap(text, width-len(gap), most) {
			lines = append(lines, gap+t.paint(style, line))
		}
	}
	if message := Message(s.Standing); message != "" {
		// The mark sets the box's words apart from ours.
		for _, line := range term.Wrap(message, width-len(gap)-2, 2) {
			lines = append(lines, gap+"> "+line)
		}
	}
	if past := Past(s.Standing); past != "" {
		note(term.Faint, past, 1)
	}
	for _, remark := range Remarks(s) {
		note(remark.Style, remark.Long, 2)
	}
	if len(s.Denied) > 0 {
		note(term.Red, Denied(s), 2)
		note(term.Faint, allowHint(s, width-len(gap)), 2)
	}
	if len(s.Ports) > 0 {
		note(term.Faint, Ports(s), 2)
	}
	return lines
}

func allowHint(s task.Summary, width int) string {
	hint := "to allow: dabs allow " + term.Quote(s.Name) + " "
	if hosts := Allowable(s); len(hosts) > 0 && term.Width(hint+term.Quote(hosts[0])) <= width {
		return hint + term.Quote(hosts[0])
	}
	return hint + "HOST"
}
