package notify

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"paddock/internal/sys/textfile"
)

// A notifier gives the words of the command that tells the user of an event.
type notifier func(Event) []string

// findNotifier reads the user's setting. It returns nil if they want no
// notifications, or have no command and no desktop.
func findNotifier(stateDir string) (notifier, error) {
	path := filepath.Join(stateDir, "config.json")
	data, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && len(bytes.TrimSpace(data)) == 0) {
		return desktopNotifier(), nil
	}
	if err != nil {
		return nil, err
	}
	var config struct {
		Notify json.RawMessage `json:"notify"`
	}
	if err := json.Unmarshal(data, &config); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	switch string(config.Notify) {
	case "", "null", "true":
		return desktopNotifier(), nil
	case "false", `""`, "[]":
		return nil, nil
	}
	var line string
	var words []string
	if json.Unmarshal(config.Notify, &line) == nil {
		words = []string{"/bin/sh", "-c", line}
	} else if json.Unmarshal(config.Notify, &words) != nil {
		return nil, fmt.Errorf("notify in %s must be a line for sh, a list of words, or false", path)
	}
	if len(words) == 0 {
		return nil, nil
	}
	// The event is no part of the user's words, so nothing in it can be taken for syntax.
	return func(Event) []string { return words }, nil
}

// desktopNotifier returns nil where there is no desktop.
func desktopNotifier() notifier {
	program, chosen := "notify-send", notifySend
	if runtime.GOOS == "darwin" {
		program, chosen = "osascript", osascript
	} else if os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY")+os.Getenv("DBUS_SESSION_BUS_ADDRESS") == "" {
		return nil
	}
	if _, err := exec.LookPath(program); err != nil {
		return nil
	}
	return chosen
}

func notifySend(event Event) []string {
	// notify-send reads backslash escapes in the body, and the desktop reads markup.
	body := strings.NewReplacer(`\`, `\\`, "&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(event.Message)
	return []string{"notify-send", "--app-name=Paddock", "--", event.title(), body}
}

func osascript(event Event) []string {
	const script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
	return []string{"osascript", "-e", script, "--", event.title(), event.Message}
}

func (e Event) title() string {
	if e.Exit != nil {
		return fmt.Sprintf("%s exited with status %d", e.Name, *e.Exit)
	}
	return e.Name + " is " + string(e.Status)
}
