package dabs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"time"

	"paddock/internal/box"
	"paddock/internal/box/plan"
	"paddock/internal/driver"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
)

// The bounds of --count: on its boxes, and on those that are booting at one time.
const (
	mostBoxes   = 1000
	mostBooting = 32
)

// A boxResult is what became of one box of a --count.
type boxResult struct {
	Index int    `json:"index"`
	ID    string `json:"id,omitempty"`
	Place string `json:"place,omitempty"`
	// Status is absent unless a command ran to its end.
	Status *int   `json:"status,omitempty"`
	Error  string `json:"error,omitempty"`
}

// recipeMany boots an approved plan's boxes side by side, and reports each.
func (a *app) recipeMany(p *plan.Plan, count int) error {
	a.note = unrepeated(a.note)
	plans, err := a.engine.Launcher.Multiply(a.Ctx, p, count)
	if err != nil {
		return err
	}
	results := make([]boxResult, len(plans))
	var printing sync.Mutex
	var group sync.WaitGroup
	booting := make(chan struct{}, mostBooting)
	for i, one := range plans {
		group.Go(func() {
			label := fmt.Sprintf("[%d] ", i+1)
			out, errs := &labelled{to: a.Out, label: label, mutex: &printing}, &labelled{to: a.Err, label: label, mutex: &printing}
			results[i] = a.runOne(one, booting, driver.Streams{Out: out, Err: errs})
			results[i].Index = i + 1
			out.flush()
			errs.flush()
		})
	}
	group.Wait()
	report := a.Out
	if p.Options.Mode == plan.Foreground && p.HasBox() {
		report = a.Err // stdout is the commands' alone
	}
	failed, err := a.reportResults(report, results)
	switch {
	case err != nil || a.Ctx.Err() != nil:
		return errors.Join(err, a.Ctx.Err())
	case failed > 0 && a.JSON:
		return command.Exit(command.StatusFailure)
	case failed > 0:
		return fmt.Errorf("%d of %d boxes failed", failed, len(results))
	}
	return nil
}

// unrepeated drops notes that were given before: the boxes of one recipe mostly have the same.
func unrepeated(note func(string)) func(string) {
	var given sync.Map
	return func(message string) {
		if _, again := given.LoadOrStore(message, true); !again {
			note(message)
		}
	}
}

func (a *app) runOne(p *plan.Plan, booting chan struct{}, streams driver.Streams) (m boxResult) {
	booting <- struct{}{}
	booted, err := a.engine.Launcher.Launch(a.Ctx, p)
	<-booting
	if err == nil && len(p.Made) > 0 {
		m.Place = p.Made[0].ID
	}
	if booted != nil {
		m.ID = booted.ID
		if p.Options.Mode == plan.Foreground {
			m.Status, err = runInterruptible(a.Ctx, booted.Live, p.Argv, streams)
		}
		_, finishErr := booted.Finish()
		err = errors.Join(err, finishErr)
	}
	if errors.Is(err, context.Canceled) {
		m.Error = "interrupted"
	} else if err != nil {
		m.Error = err.Error()
	}
	return m
}

// runInterruptible sends the command SIGINT when ctx ends, and kills it only after command.StopGrace.
func runInterruptible(ctx context.Context, live box.Live, argv []string, streams driver.Streams) (*int, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	lasting, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	signals := make(chan os.Signal, 1)
	defer context.AfterFunc(ctx, func() {
		signals <- os.Interrupt
		time.AfterFunc(command.StopGrace, kill)
	})()
	streams.Signals = signals
	status, err := live.Run(lasting, driver.Command{Argv: argv}, streams)
	if err != nil {
		return nil, explainGone(err)
	}
	return &status, nil
}

func (a *app) reportResults(w io.Writer, results []boxResult) (failed int, err error) {
	table := term.NewTable("INDEX", "BOX", "PLACE", "RESULT")
	for _, m := range results {
		result := "ready"
		if m.Error != "" {
			result = m.Error
		} else if m.Status != nil {
			result = "exit " + strconv.Itoa(*m.Status)
		}
		if m.Error != "" || (m.Status != nil && *m.Status != 0) {
			failed++
		}
		table.Row(strconv.Itoa(m.Index), m.ID, m.Place, result)
	}
	if a.JSON {
		return failed, command.WriteJSONList(w, results)
	}
	return failed, table.Print(w)
}

// labelled writes whole lines, each under its box's label.
type labelled struct {
	to      io.Writer
	label   string
	mutex   *sync.Mutex
	partial []byte
}

func (l *labelled) Write(p []byte) (int, error) {
	const longestLine = 64 << 10
	var whole []byte
	for line := range bytes.Lines(p) {
		l.partial = append(l.partial, line...)
		if bytes.HasSuffix(line, []byte("\n")) || len(l.partial) >= longestLine {
			whole = fmt.Appendf(whole, "%s%s\n", l.label, bytes.TrimSuffix(l.partial, []byte("\n")))
			l.partial = l.partial[:0]
		}
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	_, err := term.Safe(l.to).Write(whole)
	return len(p), err
}

func (l *labelled) flush() {
	if len(l.partial) > 0 {
		_, _ = l.Write([]byte("\n"))
	}
}
