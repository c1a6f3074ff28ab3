package top

import (
	"slices"
	"strings"

	"paddock/internal/box"
	"paddock/internal/front/taskview"
	"paddock/internal/task"
)

// A model is all that is on the screen. It does no input or output.
type model struct {
	title  string
	styled bool

	tasks    []task.Summary
	loaded   bool
	selected string // a name, so that the selection stays put when the order changes
	first    int    // the index of the list's top row
	page     int    // the rows that the list had last

	// screen is that of the task screenOf.
	screen   []string
	screenOf string

	prompt   *prompt
	showHelp bool
	notice   notice
}

// A notice is the outcome of the last action. It stays until the next key.
type notice struct {
	text   string
	failed bool
}

// A verb is a command of dabs for a key to run.
type verb struct {
	args  []string
	input string
	// A verb with a text for doing runs behind the list, and any other has the terminal.
	doing, done string
	// hold says when its output stays up until a key.
	hold hold
}

type hold int

const (
	holdOnFailure hold = iota
	holdUnlessPaged
	holdAlways
)

func (m *model) index() int {
	return slices.IndexFunc(m.tasks, func(s task.Summary) bool { return s.Name == m.selected })
}

func (m *model) current() (task.Summary, bool) {
	if i := m.index(); i >= 0 {
		return m.tasks[i], true
	}
	return task.Summary{}, false
}

// setTasks keeps the selection, or moves it to the row that takes the place of a task that has gone.
func (m *model) setTasks(tasks []task.Summary) {
	was := m.index()
	m.tasks, m.loaded = tasks, true
	if m.index() < 0 {
		m.moveTo(was)
	}
}

func (m *model) moveTo(index int) {
	m.selected = ""
	if len(m.tasks) > 0 {
		m.selected = m.tasks[max(0, min(index, len(m.tasks)-1))].Name
	}
}

// press takes a key. It returns a verb with arguments if the key asks for one.
func (m *model) press(k key) (_ verb, quit bool) {
	m.notice = notice{}
	switch {
	case m.prompt != nil:
		return m.pressInPrompt(k), false
	case k.pasted:
		return verb{}, false
	case m.showHelp:
		m.showHelp = false
		return verb{}, k.name == "interrupt"
	}
	switch k.name + k.text {
	case "q", "interrupt":
		return verb{}, true
	case "?":
		m.showHelp = true
	case "up", "k":
		m.moveTo(m.index() - 1)
	case "down", "j":
		m.moveTo(m.index() + 1)
	case "page up":
		m.moveTo(m.index() - m.page)
	case "page down":
		m.moveTo(m.index() + m.page)
	case "home", "g":
		m.moveTo(0)
	case "end", "G":
		m.moveTo(len(m.tasks))
	default:
		if s, found := m.current(); found {
			return m.actOn(s, k.name+k.text), false
		}
	}
	return verb{}, false
}

func hasEnded(s task.Summary) bool { return s.Status == box.Stopped || s.Status == box.Exited }

func (m *model) actOn(s task.Summary, pressed string) verb {
	ended := hasEnded(s)
	switch {
	case pressed == "enter" && ended, pressed == "r" && ended:
		m.notice = notice{text: taskview.Sentence(s.Name, s.Standing) + "; c continues it"}
	case pressed == "enter":
		return verb{args: []string{"attach", "--", s.Name}}
	case pressed == "c" && ended:
		return verb{args: []string{"resume", "--", s.Name}}
	case pressed == "d":
		return verb{args: []string{"diff", "--", s.Name}, hold: holdUnlessPaged}
	case pressed == "l":
		return verb{args: []string{"land", "--", s.Name}, hold: holdAlways}
	case pressed == "t":
		return verb{args: []string{"check", "--", s.Name}, hold: holdAlways}
	case pressed == "f":
		return verb{args: []string{"check", "--send", "--", s.Name}, hold: holdAlways}
	case pressed == "s":
		return verb{args: []string{"sync", "--", s.Name}, hold: holdAlways}
	case pressed == "x":
		return verb{args: []string{"rm", "--", s.Name}, hold: holdAlways}
	case pressed == "r":
		m.prompt = replyPrompt(s)
	case pressed == "a":
		m.prompt = allowPrompt(s)
	}
	return verb{}
}

func replyPrompt(s task.Summary) *prompt {
	return &prompt{label: "Reply to " + s.Name + ":", help: "enter send  esc cancel", submit: func(text string) verb {
		return verb{args: []string{"send", "--", s.Name, "-"}, input: text, doing: "sending to " + s.Name, done: "sent to " + s.Name}
	}}
}

func allowPrompt(s task.Summary) *prompt {
	p := &prompt{label: "Allow " + s.Name + " to reach:", help: "enter allow  tab next denied host  esc cancel", choices: taskview.Allowable(s)}
	p.submit = func(text string) verb {
		hosts := strings.Fields(text)
		return verb{
			args:  append([]string{"allow", "--", s.Name}, hosts...),
			doing: "allowing", done: s.Name + " may now reach " + strings.Join(hosts, ", "),
		}
	}
	p.edit(key{name: "tab"})
	return p
}

func (m *model) pressInPrompt(k key) verb {
	p := m.prompt
	switch k.name {
	case "escape", "interrupt":
		m.prompt = nil
	case "enter":
		m.prompt = nil
		if text := string(p.text); strings.TrimSpace(text) != "" {
			return p.submit(text)
		}
	default:
		p.edit(k)
	}
	return verb{}
}
