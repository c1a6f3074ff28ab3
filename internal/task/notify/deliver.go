package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"paddock/internal/sys/capped"
	"paddock/internal/sys/state"
	"paddock/internal/sys/visible"
)

const (
	// headStart is how long a task's next notification waits for the last, to keep them in order.
	headStart = time.Second
	// patience is how long the user's command may run.
	patience = 30 * time.Second
	// longestMessage is in bytes.
	longestMessage = 1000
)

// deliver tells the user of an event, and does not wait long for that.
func (w *watcher) deliver(event Event) {
	delivered := make(chan struct{})
	w.deliveries.Go(func() {
		defer close(delivered)
		if err := w.run(event); err != nil {
			// There is no terminal to say it on.
			line := fmt.Sprintf("%s: could not say that %s: %v\n", time.Now().Format(time.RFC3339), event.title(), err)
			_ = os.WriteFile(watcherFile(w.engine, "log"), []byte(visible.Text(line)), state.FileMode)
		}
	})
	select {
	case <-delivered:
	case <-time.After(headStart):
	}
}

// run reads the setting anew, so that a change applies to the tasks that already run.
func (w *watcher) run(event Event) error {
	chosen, err := findNotifier(w.engine.Dir)
	if err != nil || chosen == nil {
		return err
	}
	// A server's agent made this line, and need not have made it printable or short.
	message := visible.Line(event.Message)
	event.Message = strings.ToValidUTF8(message[:min(len(message), longestMessage)], "")
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return runCommand(ctx, chosen(event), event)
}

// runCommand gives the event to a command as variables and as input. The end of ctx kills
// the command with its children.
func runCommand(ctx context.Context, words []string, event Event) error {
	input, err := json.Marshal(event)
	if err != nil {
		return err
	}
	exit := ""
	if event.Exit != nil {
		exit = strconv.Itoa(*event.Exit)
	}
	complaint := capped.Tail{Limit: 1000}
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir = "/" // no box can write there, and it keeps no tree busy
	cmd.Env = append(os.Environ(), "DABS_TASK="+event.Name, "DABS_STATUS="+string(event.Status), "DABS_MESSAGE="+event.Message, "DABS_EXIT="+exit)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(append(input, '\n')), &complaint
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = headStart // for a job that it has left in the background
	err = cmd.Run()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%s did not end in %s, and was killed", words[0], patience)
	}
	return fmt.Errorf("%s: %w\n%s", words[0], err, strings.TrimSpace(complaint.String()))
}
