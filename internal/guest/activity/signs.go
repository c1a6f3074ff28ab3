package activity

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Signs say how to read an agent that does not report its state with OSC 7501. Once
// it does, they only add messages, and a title may tell of a question. The zero value goes by quiet alone.
type Signs struct {
	// Prompted says that the command's words hold a prompt, so it begins with a turn.
	Prompted bool `json:"prompted,omitempty"`
	// Title is matched against each title that the agent sets.
	Title Patterns `json:"title,omitzero"`
	// Notification is matched against the text of OSC 9 and OSC 777, which becomes the message.
	Notification Patterns `json:"notification,omitzero"`
	// Screen is matched against each line of the screen, when the output pauses. The
	// line that matches Waiting becomes the message.
	Screen Patterns `json:"screen,omitzero"`
	// Ready takes the place of Screen.Done during the start, for an agent that shows its
	// prompt before it can read. It is matched against the whole screen, with "\n" between rows.
	Ready string `json:"ready,omitempty"`
	// Bell is what a bell means: Waiting, Done, or nothing.
	Bell Phase `json:"bell,omitempty"`
	// Quiet is how long without output ends a turn, unless a title or the screen says
	// that it goes on. Zero is DefaultQuiet.
	Quiet time.Duration `json:"quiet,omitempty"`
	// ReportsOnly is for a command that may not be an agent. It counts as one from its first report.
	ReportsOnly bool `json:"reportsOnly,omitempty"`
}

// DefaultQuiet is well above the step of any agent's spinner.
const DefaultQuiet = 3 * time.Second

// Patterns are regular expressions in Go's syntax, tried in the order Waiting,
// Working, Done. An empty one matches nothing.
type Patterns struct {
	Working string `json:"working,omitempty"`
	Waiting string `json:"waiting,omitempty"`
	Done    string `json:"done,omitempty"`
}

// Check returns an error for signs that cannot be used.
func (s Signs) Check() error {
	if s.Bell != "" && s.Bell != Waiting && s.Bell != Done {
		return fmt.Errorf("a bell cannot mean %q: use %s or %s", s.Bell, Waiting, Done)
	}
	if s.Quiet < 0 {
		return fmt.Errorf("the quiet that ends a turn cannot be %s: give a time such as %s", s.Quiet, DefaultQuiet)
	}
	if _, err := regexp.Compile(s.Ready); err != nil {
		return fmt.Errorf("the pattern for ready is not a regular expression: %w", err)
	}
	for _, patterns := range []Patterns{s.Title, s.Notification, s.Screen} {
		if _, err := patterns.compile(); err != nil {
			return err
		}
	}
	return nil
}

// A matcher is compiled Patterns.
type matcher []rule

type rule struct {
	phase   Phase
	pattern *regexp.Regexp
}

func (p Patterns) compile() (matcher, error) {
	sources := map[Phase]string{Waiting: p.Waiting, Working: p.Working, Done: p.Done}
	var rules matcher
	for _, phase := range []Phase{Waiting, Working, Done} {
		if sources[phase] == "" {
			continue
		}
		pattern, err := regexp.Compile(sources[phase])
		if err != nil {
			return nil, fmt.Errorf("the pattern for %s is not a regular expression: %w", phase, err)
		}
		rules = append(rules, rule{phase, pattern})
	}
	return rules, nil
}

// match returns the phase of the first rule that any line meets, and the last such line.
func (m matcher) match(lines ...string) word {
	for _, rule := range m {
		for _, line := range slices.Backward(lines) {
			if rule.pattern.MatchString(line) {
				return word{phase: rule.phase, message: line}
			}
		}
	}
	return word{}
}

// withoutFrame drops the blanks, box drawing and spinner around a line's words.
func withoutFrame(line string) string {
	return strings.TrimFunc(line, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.So, r) })
}

// lastQuestion finds the question of an agent that has only said that it has one.
func lastQuestion(lines []string) string {
	for _, line := range slices.Backward(lines) {
		if line = withoutFrame(line); strings.HasSuffix(line, "?") || strings.Contains(line, "? [") || strings.Contains(line, "? (") {
			return line
		}
	}
	return ""
}
