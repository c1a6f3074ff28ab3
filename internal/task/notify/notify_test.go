package notify

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/box"
	"paddock/internal/driver"
)

// paced runs tellAtPace over what feed sends, and returns each message that was told with its time.
func paced(feed func(send func(driver.State))) (told []string) {
	began, states, f := time.Now(), make(chan driver.State), &follower{}
	go func() {
		defer close(states)
		feed(func(current driver.State) { states <- current })
	}()
	tellAtPace(states, f.pending, func(event Event) {
		f.Told = event
		told = append(told, string(event.Status)+" "+time.Since(began).String())
	})
	return told
}

func now(phase driver.Phase) driver.State {
	return driver.State{Running: true, Activity: driver.Activity{Phase: phase, Since: time.Now()}}
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestEachChangeIsToldOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		told := paced(func(send func(driver.State)) {
			send(now(driver.Working))
			done := now(driver.Done)
			send(done)
			send(done)
			time.Sleep(time.Second)
			send(now(driver.Done)) // the work in between went unseen
			send(now(driver.Waiting))
			send(driver.State{Exit: new(137), Lost: true})
		})
		expect(t, told, "done 0s", "done 1s", "waiting 1s")
	})
}

func TestFlippingCausesNoFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		told := paced(func(send func(driver.State)) {
			for range 1000 {
				send(now(driver.Working))
				send(now(driver.Done))
				time.Sleep(time.Millisecond)
			}
			send(now(driver.Waiting))
			time.Sleep(interval)
			send(now(driver.Done))
			send(driver.State{Exit: new(0)})
		})
		expect(t, told, "done 0s", "done 1ms", "done 2ms", "done 3ms", "done 4ms", "done 5ms", "waiting 15s", "exited 16s")
	})
}

// An unsteady command cannot be reached for its first few watches.
type unsteady struct {
	driver.Process
	failures int
}

func (u *unsteady) Watch(_ context.Context, changed func(driver.State) bool) error {
	if u.failures--; u.failures >= 0 {
		return &driver.UnreachableError{Server: "lab", Cause: os.ErrDeadlineExceeded}
	}
	changed(driver.State{Exit: new(3)})
	return nil
}

func TestWatchOutlastsALostServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		states := make(chan driver.State, 1)
		watch(t.Context(), &unsteady{failures: 20}, states)
		if last := <-states; last.Exit == nil || *last.Exit != 3 {
			t.Fatalf("got %+v, want the exit", last)
		}
	})
}

func TestSetting(t *testing.T) {
	for _, name := range []string{"DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "PATH"} {
		t.Setenv(name, "")
	}
	for text, want := range map[string]string{
		`{"notify": "say $DABS_TASK"}`:        "/bin/sh|-c|say $DABS_TASK",
		"\ufeff" + `{"notify": ["a b", "c"]}`: "a b|c",
		`{"notify": false}`:                   "off",
		`{"notify": [ ]}`:                     "off",
		`{"servers": {}}`:                     "off",
		"\n":                                  "off",
		`{"notify": 3}`:                       "must be a line for sh, a list of words, or false",
		`{"notify": `:                         "config.json: unexpected end of JSON input",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "config.json"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		got := "off"
		if chosen, err := findNotifier(dir); err != nil {
			got = err.Error()
		} else if chosen != nil {
			got = strings.Join(chosen(Event{}), "|")
		}
		if !strings.HasSuffix(got, want) {
			t.Errorf("%s gave %q, want %q", text, got, want)
		}
	}
}

func TestDesktopGetsOnlyText(t *testing.T) {
	event := Event{"-vat", box.Standing{Status: box.Waiting, Message: `<a href="x">\074b> &`}}
	expect(t, notifySend(event)[2:], "--", "-vat is waiting", `&lt;a href="x"&gt;\\074b&gt; &amp;`)
}

func TestHangingCommandIsKilledWithItsChildren(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := unix.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failure := make(chan error, 1)
	go func() { failure <- runCommand(ctx, []string{"sh", "-c", `sleep 1000 >"$0" & wait`, pipe}, Event{}) }()
	child, err := os.Open(pipe) // this waits for the child to start
	if err != nil {
		t.Fatal(err)
	}
	defer child.Close()
	cancel()
	_, _ = io.ReadAll(child) // and this for it to end
	if err := <-failure; err == nil || !strings.Contains(err.Error(), "was killed") {
		t.Fatalf("got %v, want a killed command", err)
	}
}
