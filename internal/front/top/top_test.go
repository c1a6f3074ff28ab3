package top

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"paddock/internal/box"
	"paddock/internal/front/taskview"
	"paddock/internal/front/term"
	"paddock/internal/task"
)

func keysIn(input string) (keys []key) {
	for input != "" {
		k, taken := nextKey([]byte(input))
		if taken == 0 {
			break
		}
		keys, input = append(keys, k), input[taken:]
	}
	return keys
}

func TestKeys(t *testing.T) {
	got := keysIn("é\x1b[A\x1bOB\x1b[1;5C\r\x1b[200~x\ry\x1b[201~\x1b")
	want := []key{{text: "é"}, {name: "up"}, {name: "down"}, {}, {name: "enter"}, {text: "x\ry", pasted: true}, {name: "escape"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, unfinished := range []string{"\x1b[", "\x1b[20", "\x1b[200~half", "\xc3"} {
		if keys := keysIn(unfinished); keys != nil {
			t.Errorf("%q gave %+v", unfinished, keys)
		}
	}
}

func TestAReplyGoesToTheTaskThatItWasBegunFor(t *testing.T) {
	var m model
	m.setTasks([]task.Summary{{Name: "first"}, {Name: "second"}})
	m.press(key{text: "r"})
	m.setTasks([]task.Summary{{Name: "second"}})
	var last verb
	for _, k := range keysIn("no way\x17\x01oh \r") {
		last, _ = m.press(k)
	}
	if !slices.Contains(last.args, "first") || last.input != "oh no " {
		t.Errorf("it ran %+v", last)
	}
}

func TestABoxCannotSuggestAPattern(t *testing.T) {
	p := allowPrompt(task.Summary{Denied: []string{"*.com", "--save", "0.0.0.0/0", "docs.example.com"}})
	if !slices.Equal(p.choices, []string{"docs.example.com"}) {
		t.Errorf("it offers %q", p.choices)
	}
}

func drawTasks(t *rapid.T) (tasks []task.Summary) {
	text := rapid.SampledFrom([]string{"", "short", "\x1b[2J\x1b]0;x\a\n", strings.Repeat("税率 ", 60)})
	statuses := rapid.SampledFrom([]box.Status{box.Waiting, box.Working, box.Exited, box.Stopped, box.Unreachable})
	for i := range rapid.SampledFrom([]int{0, 1, 3, 50}).Draw(t, "count") {
		s := task.Summary{Name: fmt.Sprint(i, strings.Repeat("n", rapid.IntRange(0, 58).Draw(t, "length"))), Recipe: text.Draw(t, "recipe")}
		s.Status, s.Message, s.Since = statuses.Draw(t, "status"), text.Draw(t, "message"), time.Now()
		s.Project, s.Denied = text.Draw(t, "project"), rapid.SliceOfN(text, 0, 5).Draw(t, "denied")
		s.Change.Files = rapid.IntRange(0, 1e6).Draw(t, "files")
		tasks = append(tasks, s)
	}
	return tasks
}

func checkRows(t *rapid.T, rows []string, width int) {
	for _, row := range rows {
		if plain := term.Unstyled(row); term.Width(row) > width || term.Line(plain) != plain {
			t.Fatalf("a row for %d columns is %q", width, row)
		}
	}
}

func TestEveryViewFitsAndShowsTheSelection(t *testing.T) {
	keys := rapid.SampledFrom(keysIn("jkgGra?税\t\r\x7f\x17\x1b[6~\x1b[5~\x1b[D\x1b[3~\x1b"))
	rapid.Check(t, func(t *rapid.T) {
		m := model{styled: true, screen: []string{"\x1b[31mred", "", "", "\x1b[2J" + strings.Repeat("税", 99)}}
		for range 2 {
			m.setTasks(drawTasks(t))
			for _, k := range rapid.SliceOfN(keys, 1, 6).Draw(t, "keys") {
				m.press(k)
				m.screenOf = m.selected
				width, height := rapid.IntRange(1, 120).Draw(t, "width"), rapid.IntRange(1, 40).Draw(t, "height")
				rows := m.view(width, height, time.Now())
				checkRows(t, rows, width)
				marked := slices.ContainsFunc(rows, func(row string) bool { return strings.HasPrefix(term.Unstyled(row), "> ") })
				if hidden := !marked && m.selected != "" && !m.showHelp && width > 3 && height > 5; hidden || len(rows) != height {
					t.Fatalf("for %dx%d:\n%s", width, height, strings.Join(rows, "\n"))
				}
			}
		}
	})
}

func TestEveryListFits80ColumnsWithWholeNames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tasks := drawTasks(t)
		list := taskview.List(tasks, 80, time.Now(), true, rapid.Bool().Draw(t, "all"))
		checkRows(t, strings.Split(list, "\n"), 80)
		for _, s := range tasks {
			if !strings.Contains(list, "\n"+s.Name) {
				t.Fatalf("%s is not in:\n%s", s.Name, list)
			}
		}
	})
}
