package activity

import "time"

const (
	// redrawTime is how long after a key or a resize any output is put down to that.
	redrawTime = time.Second
	// lookPause is the time between looks at the screen.
	lookPause = 150 * time.Millisecond
)

// These times follow Signs.Quiet, so that one setting suits a slow or a quick agent.

// silentStart is how long a message waits for an agent to print anything at all.
func (t *Tracker) silentStart() time.Duration { return 10 * t.signs.Quiet }

// slowStart is how long it may then take to give its first sign.
func (t *Tracker) slowStart() time.Duration { return 5 * t.signs.Quiet }

// idleStart is how long it may call itself idle before it takes up its prompt. Claude Code
// does so while it tries to fetch its settings, and a false Done would end a script's wait.
func (t *Tracker) idleStart() time.Duration { return 20 * t.signs.Quiet }

// slowAnswer is how long it may take to begin a turn. Some messages, such as /help, begin none.
func (t *Tracker) slowAnswer() time.Duration { return 2 * t.signs.Quiet }

// betweenTurns is how long it may take to go on to a message that came during its turn.
func (t *Tracker) betweenTurns() time.Duration { return t.signs.Quiet / 2 }

// quietAt is when the agent will have been quiet for long enough to be done.
func (t *Tracker) quietAt() time.Time {
	needed := t.signs.Quiet
	switch {
	case t.isStarting && t.firstOutput.IsZero():
		needed = t.silentStart()
	case t.isStarting && t.showsPrompt():
		needed = t.slowStart()
	case t.isStarting && t.showsWork() && (t.signs.Prompted || t.hasProbed || t.pasteSince.IsZero()):
		needed = t.slowStart()
	case t.isStarting && t.signs.Prompted:
		needed = t.slowAnswer()
	case t.hasShownWork && t.level().phase == "":
		// Its title or screen has stopped saying Working, which is a sign in itself.
		return t.levelSince.Add(min(needed, DefaultQuiet) / 3)
	case t.wasInterrupted:
		needed = min(needed, DefaultQuiet)
	}
	return t.lastStir.Add(needed)
}

// readyAnyway is when an agent that is busy from the start, and has no sign for that,
// is taken to read its keys. So is one that says nothing, and may be waiting for them.
func (t *Tracker) readyAnyway() time.Time {
	switch {
	case !t.pasteSince.IsZero() && !t.hasProbed && !t.showsPrompt():
		return t.pasteSince.Add(min(t.signs.Quiet, DefaultQuiet))
	case !t.firstOutput.IsZero():
		return t.firstOutput.Add(t.slowStart())
	}
	return t.started.Add(t.silentStart())
}

// NextTick returns the first time after now at which Tick may change something, or zero.
// Events can bring it forward.
func (t *Tracker) NextTick(now time.Time) (next time.Time) {
	for _, at := range [...]time.Time{t.nextLook, t.owedUntil, t.quietAt(), t.readyAnyway()} {
		if at.After(now) && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	return next
}

func hasCome(at, now time.Time) bool { return !at.IsZero() && !now.Before(at) }
