package activity

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"
)

// A trial drives a Tracker as a session does: it ticks only when the tracker asks.
type trial struct {
	*Tracker
	now    time.Time
	screen []string
	paste  bool
}

func newTrial(signs Signs) *trial {
	t := &trial{now: time.Unix(1e9, 0)}
	t.Tracker = NewTracker(t.now, signs, func() []string { return t.screen })
	return t
}

func (t *trial) pass(length time.Duration) {
	end := t.now.Add(length)
	for next := t.NextTick(t.now); hasCome(next, end); next = t.NextTick(t.now) {
		t.now = next
		t.Tick(next)
	}
	t.now = end
}

// do takes one step of a story, such as "title ready" or "pass 2s".
func (t *trial) do(step string) {
	verb, text, _ := strings.Cut(step, " ")
	length, _ := time.ParseDuration(text)
	switch verb {
	case "pass":
		t.pass(length)
		return
	case "spin":
		for range length / (100 * time.Millisecond) {
			t.do("print")
			t.pass(100 * time.Millisecond)
		}
		return
	case "type":
		t.Keys(t.now, []byte(text))
		return
	case "resize":
		t.Resized(t.now)
		return
	case "send":
		t.Sent(t.now)
		return
	}
	t.paste = t.paste || verb == "paste"
	t.Output(t.now, t.paste)
	switch verb {
	case "print":
		if len(t.screen) == 0 {
			t.screen = []string{"text"}
		}
	case "paste":
	case "screen":
		t.screen = strings.Split(text, "\n")
	case "probe":
		t.Probed()
	case "report":
		state, message, _ := strings.Cut(text, " ")
		t.Report(t.now, "state="+state+":app=test:msg="+base64.StdEncoding.EncodeToString([]byte(message)))
	case "title":
		t.Title(t.now, text)
	case "notify":
		t.Notification(t.now, text)
	case "bell":
		t.Bell(t.now)
	default:
		panic("no such step: " + step)
	}
}

func (t *trial) describe() string {
	current := t.Activity()
	text := string(current.Phase)
	if current.Failed {
		text += " failed"
	}
	if current.Message != "" {
		text += ": " + current.Message
	}
	if !t.IsReady() {
		text += " unready"
	}
	return text
}

var (
	byTitle  = Signs{Title: Patterns{Working: "^busy", Waiting: "Action Required", Done: "^ready"}, Notification: Patterns{Waiting: "^Approve", Done: "."}}
	byScreen = Signs{Screen: Patterns{Working: "esc to interrupt", Waiting: "^│ Allow"}}
	byPrompt = Signs{Screen: Patterns{Working: "esc to interrupt", Waiting: "^Log in", Done: "^>"}}
	byReady  = Signs{Screen: byPrompt.Screen, Ready: "History\n>"}
	byHook   = Signs{Notification: Patterns{Working: "^begun", Waiting: "\\?$", Done: "."}, Quiet: time.Minute}
)

func prompted(signs Signs) Signs {
	signs.Prompted = true
	return signs
}

// Each story's steps are separated by "|". One that starts with "=" says what must hold there.
func TestStories(t *testing.T) {
	for name, story := range map[string]struct {
		signs Signs
		steps string
	}{
		"a reported turn": {Signs{}, "= working unready|probe|paste|pass 5s|= working unready|report idle|= done|send|= working|" +
			"report working Reading|pass 1h|= working: Reading|report blocked Which one?|pass 1h|= waiting: Which one?|" +
			"report working|report done All set|report idle|= done: All set"},
		"idle for a moment at the start":   {prompted(Signs{}), "pass 20s|probe|paste|report idle|pass 10s|= working unready|report working|= working|report done|= done"},
		"a prompt that starts no turn":     {prompted(Signs{}), "probe|report idle|spin 40s|= working|spin 21s|= done"},
		"a dialog before the prompt":       {prompted(Signs{}), "report idle|report blocked Log in|= waiting: Log in|report idle|pass 5s|= working"},
		"an error":                         {prompted(Signs{}), "report idle|report error API Error: 500|= done failed: API Error: 500|report idle|= done failed: API Error: 500|send|= working"},
		"an interrupt that is reported":    {Signs{}, "report working|type \x1b|report idle|= done"},
		"reports outrank the rest":         {byTitle, "paste|report working|title ready|notify finished|bell|pass 1h|= working"},
		"a notice with a report":           {byTitle, "paste|report working|notify It works|= working|report done|report idle|= done: It works|report working|report idle|= done"},
		"a question beside a report":       {byTitle, "report working|screen Which one?|title ! Action Required|= waiting: Which one?|send|title . Action Required|= working|title busy|report done|= done"},
		"keys do not outrank reports":      {Signs{}, "report blocked Sure?|type y\r|spin 5s|= waiting: Sure?|report done|type hello\r|spin 5s|= done"},
		"a report on one job":              {Signs{}, "paste|report working|report done:id=build|= working"},
		"reports that end":                 {Signs{}, "report blocked Sure?|report clear|pass 5s|= done"},
		"the turn before a message":        {Signs{}, "report done Old|send|report done Old|report idle|pass 5s|= working|report working|report done New|= done: New"},
		"a message that starts no turn":    {Signs{}, "report idle|send|spin 7s|= done"},
		"a message that answers nothing":   {Signs{}, "report blocked Sure?|send|= working|report blocked Sure?|= working|pass 7s|= waiting: Sure?"},
		"one question after another":       {Signs{}, "report blocked First?|send|report blocked Second?|= waiting: Second?"},
		"a message during a turn":          {Signs{}, "paste|report working|send|pass 1m|report done One|pass 1s|= working|report working|report done Two|= done: Two"},
		"a message that the turn takes in": {Signs{}, "paste|report working|send|pass 1m|report done One|pass 2s|= done: One"},

		"a turn by title":             {prompted(byTitle), "title ready|pass 10s|= working unready|paste|title busy 1|pass 1h|= working|title ready|= done|notify It works|title ready now|= done: It works"},
		"a notice before its title":   {byTitle, "paste|title busy|notify It works|title busy 2|= working|title ready|= done: It works"},
		"a title that is left behind": {byTitle, "title busy|notify It works|pass 4s|= done: It works|type a|print|= done: It works"},
		"a late notice":               {byTitle, "title busy|title ready|send|notify Old|pass 1s|= working|title busy|title ready|= done"},
		"a title that says no more":   {byTitle, "paste|title busy|title project|spin 2s|= done|spin 1m|= done"},
		"a title's question":          {byTitle, "title Action Required|= waiting: Action Required|screen │ Run it? │\n1. Yes|pass 1s|= waiting: Run it?|notify Approve rm|= waiting: Approve rm|title busy|= working"},
		"typing under a title":        {byTitle, "title ready|type /help\r|spin 5s|= done"},

		"a turn by the screen": {prompted(byScreen), "paste|screen esc to interrupt|pass 1h|= working|screen │ Allow ls? │|pass 1s|= waiting: Allow ls?|screen esc to interrupt|pass 1s|= working|screen >|pass 2s|= done"},
		"a half-drawn screen":  {byScreen, "paste|screen esc to interrupt|pass 1s|screen |pass 200ms|screen esc to interrupt|pass 1m|= working"},

		"a turn by a hook":         {prompted(byHook), "print|notify begun|pass 50s|= working unready|notify Go on?|= waiting: Go on?|type \x1b[B|type ye|print|pass 1h|= waiting: Go on?|type \r|= working|notify Fine|= done: Fine"},
		"an answer of one key":     {Signs{Bell: Waiting}, "screen Delete it? [y/n]|bell|spin 5s|= waiting: Delete it? [y/n]|type y|spin 3s|= working"},
		"an interrupt with a hook": {byHook, "notify Fine|send|spin 5s|type \x03|print|pass 4s|= done"},
		"an escape from a dialog":  {byHook, "notify Go on?|type \x1b[27u|print|pass 4s|= done"},
		"a bell between two turns": {prompted(Signs{Bell: Done}), "paste|spin 4s|send|bell|spin 9s|= working|bell|= done"},

		"a start that stays silent":     {prompted(Signs{}), "pass 29s|= working unready|pass 1h|= working|print|pass 7s|= done"},
		"a start with a blank screen":   {Signs{}, "paste|pass 1h|= working|print|pass 3s|= done"},
		"pastes before the prompt":      {byPrompt, "paste|screen Loading|pass 14s|= working unready|screen >|pass 1s|= done"},
		"a prompt before it can read":   {byReady, "paste|screen >|pass 10s|= working unready|screen History|pass 1s|= working unready|screen History\n>|pass 1s|= done|screen >|pass 1s|= done"},
		"a question before it is ready": {byReady, "paste|screen Log in|pass 1s|= waiting: Log in"},
		"a prompt that is not known":    {byPrompt, "paste|screen $|pass 15s|= done"},

		"a slow, silent start": {prompted(Signs{}), "pass 25s|= working unready|print|pass 5s|= working unready|spin 2s|pass 6s|= done"},
		"a turn by quiet":      {Signs{}, "print|pass 3s|= done|send|spin 1m|pass 2s|= working|pass 1s|= done"},
		"typing and redrawing": {Signs{}, "print|pass 3s|type a|spin 900ms|type b|spin 900ms|resize|spin 900ms|pass 5s|print|= done|type \x1b\r|type \x1b[200~a\rb\x1b[201~|= done|type \r|= working"},
		"an empty line":        {Signs{}, "print|pass 3s|type \x1b[I\x1b[<0;1;1M\r|print|= done"},
		"work that resumes":    {Signs{}, "print|pass 1m|= done|spin 2s|= working"},
		"busy from the start":  {prompted(Signs{}), "paste|spin 2s|= working unready|spin 2s|= working"},
	} {
		t.Run(name, func(t *testing.T) {
			agent, steps := newTrial(story.signs), strings.Split(story.steps, "|")
			for i, step := range steps {
				want, isCheck := strings.CutPrefix(step, "= ")
				if !isCheck {
					agent.do(step)
				} else if got := agent.describe(); got != want {
					t.Fatalf("after %q it is %q, want %q", steps[:i], got, want)
				}
			}
		})
	}
}

func TestSignsThatCannotBeUsed(t *testing.T) {
	for want, signs := range map[string]Signs{
		`a bell cannot mean "working"`:                      {Bell: Working},
		"the pattern for ready is not a regular expression": {Ready: "("},
		"cannot be -1s": {Quiet: -time.Second},
		"the pattern for waiting is not a regular expression": {Screen: Patterns{Waiting: "("}},
	} {
		if err := signs.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", signs, err, want)
		}
	}
}
