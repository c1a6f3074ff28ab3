package top

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"paddock/internal/box"
	"paddock/internal/change/check"
	"paddock/internal/front/taskview"
	"paddock/internal/front/term"
	"paddock/internal/task"
)

const (
	// With fewer rows than this, the list has them all.
	leastForPreview = 9
	// With fewer than this, the title and the headings go too.
	leastForHeadings = 5
	// usualTable is the width of all the columns, with a name of five words or so.
	usualTable = 66
)

func (m *model) paint(style term.Style, text string) string {
	return term.Painter(m.styled)(style, text)
}

// view returns exactly height rows, none wider than width. All text passes term.Clip.
func (m *model) view(width, height int, now time.Time) []string {
	footer := m.footer(width)
	footer = footer[:min(len(footer), height)]
	if height == 1 && m.prompt == nil {
		footer = nil
	}
	room := height - len(footer)
	var rows []string
	if height >= leastForHeadings {
		rows = append(rows, m.titleRow(width))
	}
	switch {
	case m.showHelp:
		rows = append(rows, m.help()...)
	case !m.loaded:
	case len(m.tasks) == 0:
		rows = append(rows, "", "  No tasks yet. Start one, and it shows here:", "", m.paint(term.Bold, `    dabs run claude "what to do" --detach`))
	default:
		rows = append(rows, m.body(width, room-len(rows), height, now)...)
	}
	rows = append(rows, make([]string, max(0, room-len(rows)))...)
	rows = append(rows[:room], footer...)
	for i, row := range rows {
		rows[i] = term.Clip(row, width)
	}
	return rows
}

// titleRow counts the tasks by status. Those counts matter more than the title.
func (m *model) titleRow(width int) string {
	var counts []string
	for rest := m.tasks; len(rest) > 0; {
		status := rest[0].Status
		others := slices.DeleteFunc(slices.Clone(rest), func(s task.Summary) bool { return s.Status == status })
		counts = append(counts, m.paint(taskview.StyleOf(rest[0].Standing), fmt.Sprintf("%d %s", len(rest)-len(others), status)))
		rest = others
	}
	right := strings.Join(counts, "  ")
	left := " " + m.paint(term.Bold, "dabs top") + "  " + m.paint(term.Faint, m.title)
	const shortestTitle = len(" dabs top  ")
	if room := width - term.Width(right) - 2; room >= shortestTitle {
		return term.Pad(left, room) + " " + right
	}
	return " " + right
}

func (m *model) body(width, room, height int, now time.Time) (rows []string) {
	// Long names must leave some room for the messages.
	table := taskview.NewTable(m.tasks, min(width-2, max(usualTable, width*2/3)), now, m.styled)
	if height >= leastForHeadings {
		rows = append(rows, "  "+m.paint(term.Faint, table.Header()))
	}
	m.page = max(1, room-len(rows))
	if height >= leastForPreview {
		m.page = max(3, height*2/5-1)
	}
	m.page = min(m.page, len(m.tasks))
	selected := m.index()
	m.first = max(0, min(m.first, selected, len(m.tasks)-m.page), selected-m.page+1)
	for _, s := range m.tasks[m.first : m.first+m.page] {
		rows = append(rows, m.taskRow(table, s, width))
	}
	if height >= leastForPreview {
		rows = append(rows, m.preview(m.tasks[selected], width, room-len(rows))...)
	}
	return rows
}

func (m *model) taskRow(table taskview.Table, s task.Summary, width int) string {
	var notes []string
	for _, remark := range taskview.Remarks(s) {
		notes = append(notes, m.paint(remark.Style, remark.Short))
	}
	if len(s.Denied) > 0 {
		notes = append(notes, m.paint(term.Red, fmt.Sprintf("%d denied", len(s.Denied))))
	}
	if message := taskview.Message(s.Standing); message != "" {
		notes = append(notes, message)
	}
	if past := taskview.Past(s.Standing); past != "" {
		notes = append(notes, m.paint(term.Faint, past))
	}
	row := strings.TrimRight(table.Row(s)+"  "+strings.Join(notes, "  "), " ")
	if s.Name != m.selected {
		return "  " + row
	}
	// One bar from edge to edge, which the colours within would break up.
	return term.Reverse.Paint(term.Pad("> "+term.Unstyled(row), width))
}

// preview is a rule with the task's name, what there is to know of it, and the end of its screen.
func (m *model) preview(s task.Summary, width, room int) []string {
	rows := []string{m.rule(s, width)}
	if message := taskview.Message(s.Standing); message != "" && s.Status != box.Working {
		for _, line := range term.Wrap(message, width-2, 2) {
			rows = append(rows, " "+m.paint(taskview.StyleOf(s.Standing), line))
		}
	}
	for _, remark := range taskview.Remarks(s) {
		rows = append(rows, " "+m.paint(remark.Style, remark.Long))
	}
	if len(s.Denied) > 0 {
		const hint = "  (a allows)"
		rows = append(rows, " "+m.paint(term.Red, term.Clip(taskview.Denied(s), width-1-len(hint)))+m.paint(term.Faint, hint))
	}
	if len(s.Ports) > 0 {
		rows = append(rows, " "+m.paint(term.Faint, taskview.Ports(s)))
	}
	switch {
	case s.Status == box.Stopped && s.Landed:
		return append(rows, "", m.paint(term.Faint, " Its work has landed. x removes it, and c continues it."))
	case s.Status == box.Stopped:
		return append(rows, "", m.paint(term.Faint, " Its box is stopped, and its work is kept. c continues it."))
	case m.screenOf != s.Name:
		return rows
	}
	screen := squeeze(m.screen, room-len(rows))
	shown := max(0, min(len(screen), room-len(rows)))
	for _, row := range screen[len(screen)-shown:] {
		rows = append(rows, term.Crop(row, width))
	}
	return rows
}

// squeeze drops the blank rows at the end. If that is not enough, it closes the wide
// gaps too: an agent may have its words at the top and its input at the bottom.
func squeeze(screen []string, room int) []string {
	isBlank := func(row string) bool { return strings.TrimSpace(term.Unstyled(row)) == "" }
	for len(screen) > 0 && isBlank(screen[len(screen)-1]) {
		screen = screen[:len(screen)-1]
	}
	if len(screen) <= room {
		return screen
	}
	return slices.CompactFunc(slices.Clone(screen), func(a, b string) bool { return isBlank(a) && isBlank(b) })
}

func (m *model) rule(s task.Summary, width int) string {
	left := m.paint(term.Faint, "─ ") + m.paint(term.Bold, s.Name) + " "
	if s.Branch != "" {
		left += m.paint(term.Faint, "on "+s.Branch+" ")
	}
	right := ""
	if m.page < len(m.tasks) {
		right = fmt.Sprintf(" %d of %d ─", m.index()+1, len(m.tasks))
	}
	left = term.Clip(left, width-term.Width(right))
	return left + m.paint(term.Faint, strings.Repeat("─", max(0, width-term.Width(left+right)))+right)
}

func (m *model) footer(width int) (rows []string) {
	if m.prompt != nil {
		return []string{" " + m.prompt.view(width-1), m.keyRow(strings.Split(m.prompt.help, "  "), width)}
	}
	if m.notice.text != "" {
		style := term.Green
		if m.notice.failed {
			style = term.Red
		}
		for _, line := range term.Wrap(m.notice.text, width-1, 2) {
			rows = append(rows, " "+m.paint(style, line))
		}
	}
	keys := []string{"enter attach", "r reply", "d diff", "a allow", "l land", "x remove", "? help", "q quit"}
	if s, found := m.current(); !found {
		keys = keys[len(keys)-2:]
	} else if hasEnded(s) {
		keys = slices.Replace(keys, 0, 2, "c continue")
	} else if s.Check == check.Failed {
		keys = slices.Insert(keys, 2, "f send failure")
	}
	return append(rows, m.keyRow(keys, width))
}

// keyRow lists keys, each with a space before its meaning. The last two stay if others must go.
func (m *model) keyRow(keys []string, width int) string {
	for len(keys) > 2 && len(strings.Join(keys, "  ")) >= width {
		keys = slices.Delete(keys, len(keys)-3, len(keys)-2)
	}
	for i, entry := range keys {
		name, meaning, _ := strings.Cut(entry, " ")
		keys[i] = m.paint(term.Bold, name) + " " + m.paint(term.Faint, meaning)
	}
	return " " + strings.Join(keys, "  ")
}

func (m *model) help() []string {
	rows := []string{""}
	for line := range strings.Lines(keyHelp) {
		rows = append(rows, "  "+line)
	}
	return rows
}
