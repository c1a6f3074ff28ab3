package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"paddock/internal/guest/activity"
	"paddock/internal/guest/process"
	"paddock/internal/sys/visible"
)

const (
	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
	enter                = "\r"
	// endOfInput, after some text, makes a terminal hand that over as if the line had ended.
	endOfInput = "\x04"
	// longestLine is what a terminal can hold while it edits a line. It drops the rest.
	longestLine = 4000

	// plainStart is how long a command that is not an agent's gets to set its terminal
	// up, if it prints nothing. Some discard what was typed before that.
	plainStart = time.Second
	// echoPatience is how long a program may take to show that it has read its keys.
	echoPatience = 2 * time.Second
	// questionPause is how old a question must be. Claude Code ignores keys just after it has asked.
	questionPause = time.Second
	// answerPatience is echoPatience for an answer, which is refused after it.
	answerPatience = 5 * time.Second
	// enterPause keeps agents from taking Enter as a part of the paste.
	enterPause = 200 * time.Millisecond
)

func (s *session) awaitReady(left <-chan struct{}) error {
	if s.Keys == nil {
		return process.ErrNoTerminal
	}
	select {
	case <-s.ready:
		return nil
	case <-left:
		return context.Canceled
	case <-s.ended:
		return process.ErrEnded
	}
}

// send types a message. If the client leaves, that is typed either whole or not at all.
func (s *session) send(text string, left <-chan struct{}) error {
	if err := s.awaitReady(left); err != nil {
		return err
	}
	select {
	case s.typing <- struct{}{}:
		defer func() { <-s.typing }()
	case <-left:
		return context.Canceled
	case <-s.ended:
		return process.ErrEnded
	}
	return s.typeMessage(asText(text))
}

// asText spells out whatever would be a key rather than text, such as the end of a paste.
func asText(message string) string {
	message = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(message)
	return visible.Code(strings.TrimRight(message, "\n"))
}

func (s *session) typeMessage(text string) (err error) {
	s.mutex.Lock()
	takesPaste, before := s.screen.Modes().BracketedPaste, s.record.Activity
	s.mutex.Unlock()
	editsLines := s.EditsLines == nil && !takesPaste || s.EditsLines != nil && s.EditsLines()
	switch {
	case text == "":
	case editsLines:
		err = s.typeLines(text)
	case before.Phase == activity.Waiting:
		// A menu takes a key and no paste.
		isKey := utf8.RuneCountInString(text) == 1
		if takesPaste && !isKey {
			text = pasteStart + text + pasteEnd
		}
		err = s.typeAnswer(text, before)
		// If the key was the whole answer, Enter would answer the next question.
		if err == nil && isKey && s.currentActivity() != before {
			s.saveRecord()
			return nil
		}
	case takesPaste:
		err = s.typeAndPause(pasteStart + text + pasteEnd)
	default:
		err = s.typeAndPause(text)
	}
	if err != nil {
		return err
	}
	// This comes before Enter, or a quick turn would be over before it was known to have begun.
	s.mutex.Lock()
	s.track((*activity.Tracker).Sent)
	s.mutex.Unlock()
	s.saveRecord()
	return s.typeKeys(enter)
}

func (s *session) currentActivity() activity.Activity {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.record.Activity
}

func (s *session) typeKeys(keys string) error {
	if _, err := io.WriteString(s.Keys, keys); err != nil {
		return process.ErrEnded
	}
	return nil
}

// typeAndPause returns a moment after the program has shown that it got the keys.
func (s *session) typeAndPause(keys string) error {
	// The output that counts comes after the last byte, but may come before the write returns.
	printed := s.printed.await()
	if err := s.typeKeys(keys); err != nil {
		return err
	}
	if len(keys) > longestLine {
		printed = s.printed.await()
	}
	select {
	case <-printed:
	case <-time.After(echoPatience):
	case <-s.ended:
	}
	time.Sleep(enterPause)
	return nil
}

// typeAnswer fails if the keys change nothing. Enter would then pick whatever a menu has selected.
func (s *session) typeAnswer(keys string, question activity.Activity) error {
	time.Sleep(min(questionPause, questionPause-time.Since(question.Since)))
	before, _ := s.currentScreen()
	if err := s.typeKeys(keys); err != nil {
		return err
	}
	deadline := time.After(answerPatience)
	for {
		printed := s.printed.await()
		shown, _ := s.currentScreen()
		if !slices.Equal(shown.Styled, before.Styled) || s.currentActivity() != question {
			time.Sleep(enterPause)
			return nil
		}
		select {
		case <-printed:
		case <-s.ended:
			return nil
		case <-deadline:
			return errors.New("the agent's question did not take that answer, so Enter was not pressed: send the key of one of its choices, or attach")
		}
	}
}

// typeLines is for a terminal that edits each line before the program sees it.
func (s *session) typeLines(text string) error {
	var keys strings.Builder
	for line := range strings.Lines(text) {
		if len(line) > longestLine && s.EditsLines == nil {
			return fmt.Errorf("a line of the message has %d bytes, and the command's terminal may take only %d: break it up", len(line), longestLine)
		}
		for len(line) > longestLine {
			keys.WriteString(line[:longestLine] + endOfInput)
			line = line[longestLine:]
		}
		keys.WriteString(line)
	}
	if s.EditsLines == nil && s.Signs != nil {
		return s.typeAndPause(keys.String()) // it may well read each key
	}
	return s.typeKeys(keys.String())
}

// awaitPlainStart decides when a command that is not an agent's can be sent a message.
func (s *session) awaitPlainStart(printed <-chan struct{}) {
	select {
	case <-printed:
		time.Sleep(enterPause)
	case <-time.After(plainStart):
	}
	s.becomeReady()
}
