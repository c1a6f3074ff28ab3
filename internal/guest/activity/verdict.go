package activity

import (
	"cmp"
	"strings"
	"time"
)

// This file weighs a Tracker's sources against each other.

// level is the word of the sources that stand until they are replaced.
func (t *Tracker) level() word {
	// Codex goes on working while a question is open, and only its title tells of that.
	if t.report.phase == Working && t.title.phase == Waiting {
		return t.title
	}
	if t.report.phase != "" {
		return t.report.word
	}
	for _, phase := range [...]Phase{Waiting, Working, Done} {
		if t.screen.phase == phase {
			return t.screen
		}
		if t.title.phase == phase {
			return t.title
		}
	}
	return word{}
}

// showsWork reports whether the agent can be expected to say when a turn begins.
func (t *Tracker) showsWork() bool {
	return t.hasProbed || t.report.phase != "" || t.signs.Title.Working != "" || t.signs.Screen.Working != ""
}

// showsPrompt reports whether the agent's screen will say when it can read. Some take
// pastes long before that, and drop them.
func (t *Tracker) showsPrompt() bool { return t.signs.Screen.Done != "" || t.awaitsReady() }

func (t *Tracker) awaitsReady() bool { return t.isStarting && len(t.readyScreens) > 0 }

// hasYetToDraw reports whether the agent has at most set its terminal up. However long
// that lasts, as on a busy machine, it is not the end of a turn.
func (t *Tracker) hasYetToDraw() bool {
	return t.isStarting && (t.firstOutput.IsZero() || strings.TrimSpace(strings.Join(t.lines(), "")) == "")
}

// levelChanged follows any change to a source of the level.
func (t *Tracker) levelChanged(now time.Time, before word) {
	level := t.level()
	if level == before {
		return
	}
	wasStarting := t.isStarting
	t.isStarting, t.isLevelStale = false, false
	if level.phase == Waiting {
		// A title's words may change while its question stays the same.
		if before.phase != Waiting || t.report.phase == Waiting {
			t.owedUntil = time.Time{}
		}
		return
	}
	if level.phase == before.phase {
		return
	}
	t.levelSince = now
	if level.phase == Working || t.notice.phase == Waiting {
		t.notice = word{}
	}
	switch {
	case level.phase == Working:
		t.hasShownWork, t.wasInterrupted = true, false
		t.owedUntil, t.remark = time.Time{}, word{}
	case t.signs.Prompted && !t.hasShownWork && (wasStarting || before.phase == Waiting):
		t.owedUntil = now.Add(t.idleStart())
	case before.phase == Working && t.queued > 0:
		t.queued--
		t.owedUntil = now.Add(t.betweenTurns())
	}
}

// said is the word of all sources but quiet.
func (t *Tracker) said() word {
	level := t.level()
	isOver := t.isLevelStale || level.phase != Working && level.phase != Waiting
	if t.notice.phase == Waiting || t.notice.phase == Done && isOver {
		return t.notice
	}
	if level.phase == t.remark.phase {
		level.message = cmp.Or(level.message, t.remark.message)
	}
	return level
}

// settle brings the activity up to date.
func (t *Tracker) settle(now time.Time) {
	said := t.said()
	if hasCome(t.quietAt(), now) && !t.hasYetToDraw() {
		if t.isStarting {
			t.isStarting, t.owedUntil = false, time.Time{}
		}
		if said.phase == Working && t.notice.phase == Done {
			t.isLevelStale, said = true, t.notice
		}
		said.phase = cmp.Or(said.phase, Done)
	}
	if hasCome(t.owedUntil, now) {
		t.owedUntil = time.Time{}
	}
	switch {
	case said.phase == Working:
		t.show(now, said)
	case !t.owedUntil.IsZero() || said.phase == "" && t.current.Phase == Waiting:
		t.show(now, word{phase: Working})
	case said.phase == Waiting:
		t.show(now, t.withQuestion(said))
	case said.phase == Done && t.isFinal(said):
		t.queued = 0
		t.show(now, said)
	}
	t.isReady = t.isReady || t.current.Phase != Working || t.hasShownWork && !t.pasteSince.IsZero() || hasCome(t.readyAnyway(), now)
}

// isFinal keeps what a finished turn has said from being wiped by a source that says less.
func (t *Tracker) isFinal(end word) bool {
	return t.current.Phase != Done || end.message != "" || t.report.phase != ""
}

// withQuestion prefers the screen's question to a title, which seldom holds one.
func (t *Tracker) withQuestion(waiting word) word {
	if t.current.Phase != Waiting {
		t.question = oneLine(lastQuestion(t.lines()))
	}
	if waiting.message == "" || waiting == t.title {
		waiting.message = cmp.Or(t.question, waiting.message)
	}
	return waiting
}

func (t *Tracker) show(now time.Time, said word) {
	if said.phase != t.current.Phase {
		t.current.Since = now
	}
	t.current.Phase, t.current.Message, t.current.Failed = said.phase, said.message, said.failed
}

func (t *Tracker) needsScreen() bool {
	return t.current.Phase == Waiting || (len(t.screens) > 0 || t.awaitsReady()) && t.report.phase == ""
}

// look reads the screen. Only a sign of work counts at once; any other must be there twice.
func (t *Tracker) look(now time.Time) {
	lines := t.lines()
	t.nextLook = time.Time{}
	if t.current.Phase == Waiting {
		t.question = cmp.Or(oneLine(lastQuestion(lines)), t.question)
	}
	seen := t.screens.match(lines...)
	if t.awaitsReady() && (seen.phase == Done || seen.phase == "") {
		seen = t.readyScreens.match(strings.Join(lines, "\n"))
	}
	if seen.phase == Waiting {
		seen.message = oneLine(withoutFrame(seen.message))
	} else {
		seen.message = ""
	}
	isSteady := seen.phase == Working || seen.phase == t.glimpse.phase
	t.glimpse = seen
	if !isSteady {
		t.nextLook = now.Add(lookPause)
		return
	}
	before := t.level()
	t.screen = seen
	t.levelChanged(now, before)
}
