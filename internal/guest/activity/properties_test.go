package activity

import (
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

var (
	timeSteps   = []string{"pass 10ms", "pass 400ms", "pass 2s", "pass 7s", "pass 40s", "print", "paste", "spin 2s"}
	personSteps = []string{"type a", "type \r", "type \x1b", "type \x1b[A", "resize", "send"}
	reportSteps = []string{"probe", "report idle", "report working", "report done Fine", "report blocked Sure?", "report error No", "report clear"}
	signSteps   = []string{
		"title busy", "title ready", "title other", "title Action Required", "notify begun", "notify Approve it?", "notify Fine", "bell",
		"screen esc to interrupt", "screen │ Allow it?", "screen >",
	}
)

func drawSteps(t *rapid.T, kinds ...[]string) []string {
	var steps []*rapid.Generator[string]
	for _, kind := range kinds {
		steps = append(steps, rapid.SampledFrom(kind))
	}
	return rapid.SliceOfN(rapid.OneOf(steps...), 0, 40).Draw(t, "steps")
}

func drawSigns(t *rapid.T) Signs {
	signs := rapid.SampledFrom([]Signs{{}, byTitle, byScreen, byPrompt, byReady, byHook}).Draw(t, "signs")
	signs.Bell = rapid.SampledFrom([]Phase{"", Waiting, Done}).Draw(t, "bell")
	signs.Prompted, signs.Quiet = rapid.Bool().Draw(t, "prompted"), 0
	return signs
}

// drawTrial returns an agent with any past.
func drawTrial(t *rapid.T) *trial {
	agent := newTrial(drawSigns(t))
	for _, step := range drawSteps(t, timeSteps, personSteps, reportSteps, signSteps) {
		agent.do(step)
	}
	return agent
}

func TestSinceIsTheTimeOfTheChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		agent := newTrial(drawSigns(t))
		for _, step := range drawSteps(t, timeSteps, personSteps, reportSteps, signSteps) {
			before, start, wasReady := agent.Activity(), agent.now, agent.IsReady()
			agent.do(step)
			after := agent.Activity()
			if after.Since.Before(before.Since) || after.Since.After(agent.now) || after.Phase != before.Phase && after.Since.Before(start) {
				t.Fatalf("%q at %v led from %+v to %+v", step, start, before, after)
			}
			if wasReady && !agent.IsReady() {
				t.Fatalf("%q made it unready", step)
			}
		}
	})
}

func TestAMessageOutdatesTheTurnBefore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		agent := drawTrial(t)
		agent.do("pass 400ms") // a message takes a moment to type
		agent.do("send")
		agent.do("pass 2s")
		if agent.Activity().Phase != Working {
			t.Fatalf("with no word since the message, it is %s", agent.describe())
		}
	})
}

func TestTheLastReportPrevails(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		agent := drawTrial(t)
		wanted := map[string]string{"working Busy": "working: Busy", "done Fine": "done: Fine", "blocked Sure?": "waiting: Sure?", "error No": "done failed: No"}
		report := rapid.SampledFrom([]string{"working Busy", "done Fine", "blocked Sure?", "error No"}).Draw(t, "report")
		agent.do("report " + report)
		for _, step := range append(drawSteps(t, timeSteps, personSteps, signSteps), "pass 40s") {
			agent.do(step)
		}
		agent.do("title other") // only a question in the title counts against a report of work
		agent.do("pass 70s")
		if got := agent.describe(); got != wanted[report] {
			t.Fatalf("it is %q", got)
		}
	})
}

func TestASilentAgentWorksOnlyIfItSaysSo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		agent := drawTrial(t)
		agent.do("screen text") // one that has drawn nothing is still starting
		agent.do("pass 70s")
		if agent.Activity().Phase == Working && agent.level().phase != Working {
			t.Fatal("it works for ever")
		}
		if !agent.IsReady() || !agent.NextTick(agent.now).IsZero() {
			t.Fatalf("it is %s, and wants a tick at %v", agent.describe(), agent.NextTick(agent.now))
		}
	})
}

func TestTypingAndResizingAreNoWork(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		agent := drawTrial(t)
		agent.do("pass 70s")
		before := agent.Activity()
		for _, step := range drawSteps(t, []string{"type a", "type \x7f", "type \x1b[A", "type \x1b[I", "resize"}) {
			agent.do(step)
			agent.do("spin 800ms")
			if after := agent.Activity(); after.Phase != before.Phase || after.Since != before.Since {
				t.Fatalf("%q led from %+v to %+v", step, before, after)
			}
		}
	})
}

func TestNextTickMissesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		signs := drawSigns(t)
		sparing, eager := newTrial(signs), newTrial(signs)
		for _, step := range drawSteps(t, timeSteps, personSteps, reportSteps, signSteps) {
			sparing.do(step)
			eager.do(step)
			eager.Tick(eager.now)
			if sparing.describe() != eager.describe() {
				t.Fatalf("after %q it is %q, and %q with more ticks", step, sparing.describe(), eager.describe())
			}
		}
	})
}

func TestMessagesAreShortPlainLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Repeat(string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))+rapid.String().Draw(t, "text"), rapid.IntRange(1, 300).Draw(t, "times"))
		agent := newTrial(Signs{Title: Patterns{Waiting: "."}, Notification: Patterns{Done: "."}, Screen: Patterns{Waiting: "."}})
		agent.Keys(agent.now, []byte(text))
		agent.Report(agent.now, text)
		agent.do(rapid.SampledFrom([]string{"report blocked ", "title ", "notify ", "screen "}).Draw(t, "step") + text)
		agent.pass(time.Second)
		current := agent.Activity()
		if len(current.Message) > MaxMessage || !utf8.ValidString(current.Message) || strings.ContainsFunc(current.Message, unicode.IsControl) {
			t.Fatalf("the message is %q", current.Message)
		}
		if current.Cleaned() != current {
			t.Fatalf("cleaning changes %q to %q", current.Message, current.Cleaned().Message)
		}
	})
}
