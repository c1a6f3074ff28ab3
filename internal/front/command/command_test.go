package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"paddock/internal/driver"
	"paddock/internal/sys/refusal"
)

// execute runs a program with one command, and returns its status and stderr.
func execute(t *testing.T, use string, result error, line string) (int, string) {
	f := New(Program{Name: "p", StatusRefused: 3, StatusInterrupted: 4, Hint: func(*cobra.Command) string { return "hint\n" }})
	var err error
	if f.Err, err = os.CreateTemp(t.TempDir(), ""); err != nil {
		t.Fatal(err)
	}
	defer f.Err.Close()
	cmd := f.Command(use, "", func([]string) error { return result })
	cmd.Flags().Uint8("count", 0, "")
	status := f.Execute(Group("p", "", cmd), strings.Fields(line), nil)
	said, _ := os.ReadFile(f.Err.Name())
	return status, string(said)
}

func TestTheUsageLineCountsTheArguments(t *testing.T) {
	for use, accepted := range map[string]string{
		"c [flags]":                          "0",
		"c [flags] <id or name>":             "1",
		"c [flags] <node> [[HOST:]BOX]":      "12",
		"c [flags] <node> [--] <command...>": "23",
		"c [PROJECT] NUMBER [TEXT]":          "123",
	} {
		got := ""
		for count := range 4 {
			if status, _ := execute(t, use, nil, "c"+strings.Repeat(" x", count)); status == 0 {
				got += fmt.Sprint(count)
			}
		}
		if got != accepted {
			t.Errorf("%q takes %s arguments, want %s", use, got, accepted)
		}
	}
}

func TestEachFailureHasItsStatusAndWords(t *testing.T) {
	for _, c := range []struct {
		line   string
		result error
		status int
		said   string
	}{
		{"show", errors.New("broken\x1b"), 1, "p: broken\n"},
		{"show", Usagef("wrong"), 2, "p: wrong\nhint\n"},
		{"show", refusal.New("no"), 3, "p: no\n"},
		{"show", fmt.Errorf("boot: %w", context.Canceled), 4, "p: interrupted\n"},
		{"show", Exit(7), 7, ""},
		{"show", &ExitError{137, errors.New("stopped")}, 137, "p: stopped\n"},
		{"show", &driver.StartError{Status: 127, Message: "not found"}, 127, "p: not found\n"},
		{"shoe", nil, 2, "p: unknown command \"shoe\": did you mean show?\nhint\n"},
		{"show x", nil, 2, "p: unexpected argument \"x\"\nhint\n"},
		{"show --count many", nil, 2, "p: --count takes a whole number, not \"many\"\nhint\n"},
		{"show --count 256", nil, 2, "p: --count takes a smaller number, not \"256\"\nhint\n"},
	} {
		if status, said := execute(t, "show", c.result, c.line); status != c.status || said != c.said {
			t.Errorf("%s with %v gave %d %q, want %d %q", c.line, c.result, status, said, c.status, c.said)
		}
	}
}
