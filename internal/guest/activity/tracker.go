package activity

import (
	"cmp"
	"time"
)

// A Tracker follows one agent. Its methods take the time of the event, which never
// goes back. It is not safe for use by several goroutines at once.
//
// Its sources, from the best to the worst, are the agent's reports, its title and
// screen, its notifications and bell, and quiet.
type Tracker struct {
	signs                          Signs
	titles, notifications, screens matcher
	readyScreens                   matcher
	lines                          func() []string
	current                        Activity
	isReady                        bool

	// Each source's latest word. The first three stand until they are replaced. A
	// notice is said once, and stands until something happens that outdates it.
	report        report
	title, screen word
	notice        word
	// remark is a notice from an agent that reports. It only lends its message to a report that has none.
	remark word
	// glimpse is what the last look at the screen found. That may have been half drawn.
	glimpse word
	// question is found on the screen, for a sign that brings none.
	question string

	hasProbed    bool // it has asked whether the terminal takes reports
	hasRootWord  bool // it has reported on itself, and not only on its jobs
	hasShownWork bool // its report, title or screen has said Working
	isLevelStale bool // its title or screen says Working, but a notice and quiet have said Done
	isStarting   bool // no source has spoken, and no quiet has ended the start

	// owedUntil is set while a turn has been asked for that the agent has yet to begin.
	// Until then, what it says is taken to be about the turn before.
	owedUntil time.Time
	// queued counts the messages that were sent during a turn. Each may start another.
	queued int

	keys           keyReader
	hasDraft       bool // text was typed since the last Enter
	wasTouched     bool // a key came since the notice
	wasInterrupted bool // in this turn

	started      time.Time
	firstOutput  time.Time
	lastStir     time.Time // output, or a message
	lastCause    time.Time // of output that is no work: a key or a resize
	unaskedSince time.Time // the start of a run of output that had no such cause
	pasteSince   time.Time // zero unless it takes bracketed pastes
	levelSince   time.Time // when the level last changed its phase, or a turn began
	nextLook     time.Time // at the screen, or zero
}

// NewTracker begins with Working. Lines returns the rows of the agent's screen.
func NewTracker(now time.Time, signs Signs, lines func() []string) *Tracker {
	signs.Quiet = cmp.Or(signs.Quiet, DefaultQuiet)
	t := &Tracker{signs: signs, lines: lines, isStarting: true, started: now, lastStir: now}
	// A pattern that fails Signs.Check matches nothing.
	t.titles, _ = signs.Title.compile()
	t.notifications, _ = signs.Notification.compile()
	t.screens, _ = signs.Screen.compile()
	t.readyScreens, _ = Patterns{Done: signs.Ready}.compile()
	t.current = Activity{Phase: Working, Since: now}
	if signs.Prompted {
		t.owedUntil = now.Add(t.silentStart())
	}
	return t
}

// Activity is how the agent stands after the latest event or Tick.
func (t *Tracker) Activity() Activity { return t.current }

// IsReady reports whether the agent has started far enough to read a message. It stays true.
func (t *Tracker) IsReady() bool { return t.isReady }

// Probed records that the agent has asked about OSC 7501, so reports will follow.
func (t *Tracker) Probed() { t.hasProbed = true }

// Output records that the agent has printed, and whether it now takes bracketed pastes.
func (t *Tracker) Output(now time.Time, takesPaste bool) {
	if t.firstOutput.IsZero() {
		t.firstOutput = now
	}
	switch {
	case now.Sub(t.lastCause) < redrawTime:
		t.unaskedSince = time.Time{}
	case t.unaskedSince.IsZero() || now.Sub(t.lastStir) > t.signs.Quiet/3:
		t.unaskedSince = now
	case now.Sub(t.unaskedSince) >= t.signs.Quiet/3:
		t.keptPrinting(now)
	}
	t.lastStir = now
	switch {
	case !takesPaste:
		t.pasteSince = time.Time{}
	case t.pasteSince.IsZero():
		t.pasteSince = now
		t.settle(now)
	}
	if t.needsScreen() && t.nextLook.IsZero() {
		t.nextLook = now.Add(lookPause)
	}
}

// keptPrinting takes a run of output as work, where no better source says otherwise.
func (t *Tracker) keptPrinting(now time.Time) {
	if t.notice.phase == Waiting && t.wasTouched {
		t.begin(now) // one key was the answer
	}
	if t.isLevelStale {
		t.isLevelStale = false
		t.show(now, word{phase: Working})
	}
	if t.current.Phase == Done && t.said().phase == "" && !t.hasShownWork {
		t.show(now, word{phase: Working})
	}
}

// Report takes what follows "7501;" in an OSC 7501 sequence.
func (t *Tracker) Report(now time.Time, text string) {
	r, isValid := parseReport(text)
	if !isValid || r.isPart && t.hasRootWord {
		return
	}
	t.hasRootWord = t.hasRootWord || !r.isPart
	if r.state == "idle" && t.report.phase == Done {
		r.word = t.report.word // how the turn ended is still the news
	}
	before, isNewEnd := t.level(), r.phase == Done && r.state != "idle" && r.state != t.report.state
	t.report, t.notice = r, word{}
	t.levelChanged(now, before)
	if r.state == "clear" {
		t.hasProbed, t.hasShownWork = false, false
		t.nextLook = now.Add(lookPause) // the screen counts again
	}
	if isNewEnd && before.phase != Working {
		t.owedUntil = time.Time{} // a whole turn, with no time to say that it was working
	}
	t.settle(now)
}

// Title takes the terminal's new title.
func (t *Tracker) Title(now time.Time, title string) {
	before := t.level()
	t.title = word{phase: t.titles.match(title).phase}
	if t.title.phase == Waiting {
		t.title.message = oneLine(withoutFrame(title))
	}
	t.levelChanged(now, before)
	t.settle(now)
}

// Notification takes the text of a desktop notification.
func (t *Tracker) Notification(now time.Time, text string) {
	t.notify(now, word{phase: t.notifications.match(text).phase, message: oneLine(text)})
}

// Bell records that the terminal's bell has rung.
func (t *Tracker) Bell(now time.Time) {
	if t.notice.phase != t.signs.Bell { // it would add nothing, and take the message away
		t.notify(now, word{phase: t.signs.Bell})
	}
}

func (t *Tracker) notify(now time.Time, notice word) {
	switch {
	case notice.phase == "":
		return
	case t.report.phase != "":
		t.remark = notice
	case notice.phase == Working:
		// It is no lasting word, as a hook does not hear of an interrupt. Quiet may end this turn.
		t.begin(now)
		t.owedUntil = time.Time{}
	case notice.phase == Done && t.queued > 0 && !t.showsWork():
		t.queued--
	default:
		t.notice, t.wasTouched, t.isLevelStale = notice, false, t.isLevelStale && notice.phase == Done
		if notice.phase == Waiting || !t.showsWork() {
			t.owedUntil = time.Time{}
		}
	}
	t.isStarting = false
	t.settle(now)
}

// Keys takes what a person has typed on the terminal.
func (t *Tracker) Keys(now time.Time, input []byte) {
	t.lastCause = now
	for _, pressed := range t.keys.read(string(input)) {
		t.wasTouched = true
		switch pressed {
		case textKey:
			t.hasDraft = true
		case enterKey:
			// An agent that shows its work says for itself what came of the key.
			if t.notice.phase == Waiting || t.hasDraft && !t.hasShownWork && t.level().phase == "" {
				t.begin(now)
			}
			t.hasDraft = false
		case interruptKey:
			if t.notice.phase == Waiting {
				t.begin(now)
			}
			t.wasInterrupted, t.hasDraft = true, false
		}
	}
	t.settle(now)
}

// Resized records that the terminal's size has changed, so the agent will draw its screen again.
func (t *Tracker) Resized(now time.Time) { t.lastCause = now }

// Sent records that a message is being entered. The activity is Working afterwards.
func (t *Tracker) Sent(now time.Time) {
	if t.current.Phase == Working {
		t.queued++
	}
	t.begin(now)
	if t.showsWork() || t.level().phase != "" {
		t.owe(now.Add(t.slowAnswer()))
	}
	t.settle(now)
}

// begin starts a turn, or goes on with one after a question.
func (t *Tracker) begin(now time.Time) {
	t.notice, t.remark = word{}, word{}
	t.hasDraft, t.wasInterrupted, t.isLevelStale = false, false, false
	t.lastStir, t.levelSince = now, now
	t.show(now, word{phase: Working})
}

func (t *Tracker) owe(until time.Time) {
	if until.After(t.owedUntil) {
		t.owedUntil = until
	}
}

// Tick lets time pass. It need not be called before NextTick.
func (t *Tracker) Tick(now time.Time) {
	if hasCome(t.nextLook, now) {
		t.look(now)
	}
	t.settle(now)
}
