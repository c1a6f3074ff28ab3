package process

import (
	"errors"
)

// The reasons for which a box or a Process refuses a request.
var (
	ErrGone     = errors.New("the box is not running")
	ErrOutdated = errors.New("the box was booted by another version of Paddock, and takes no commands from this one: " +
		"remove it with `dabs rm`, which keeps the work in its sources, and boot a new one; for a workspace, run `dim workspace restart`")
	ErrNotFound   = errors.New("the box has no such detached command")
	ErrEnded      = errors.New("the command has ended")
	ErrNoStatus   = errors.New("an older version of Paddock started the command, and kept no status")
	ErrNoTerminal = errors.New("the command has no terminal")
	ErrForeground = errors.New("the command is not detached, so its output goes only to whoever started it")
)

// A StartError is a command that never ran.
type StartError struct {
	Status  int // 127 if it was not found, otherwise 126
	Message string
}

func (e *StartError) Error() string { return e.Message }

// A Failure is an error that keeps its identity in a message. The zero value is no error.
type Failure struct {
	Message string `json:"error,omitempty"`
	// Reason is the text of the error of this package that it wraps, if any.
	Reason string `json:"reason,omitempty"`
	// StartStatus is that of a StartError.
	StartStatus int `json:"startStatus,omitempty"`
}

func reasons() []error {
	return []error{ErrGone, ErrOutdated, ErrNotFound, ErrEnded, ErrNoStatus, ErrNoTerminal, ErrForeground}
}

// FailureOf prepares an error, or nil, for a message.
func FailureOf(err error) Failure {
	if err == nil {
		return Failure{}
	}
	f := Failure{Message: err.Error()}
	for _, reason := range reasons() {
		if errors.Is(err, reason) {
			f.Reason = reason.Error()
		}
	}
	if notStarted, found := errors.AsType[*StartError](err); found {
		f.StartStatus = notStarted.Status
	}
	return f
}

// Err undoes FailureOf.
func (f Failure) Err() error {
	for _, reason := range reasons() {
		if f.Reason == reason.Error() {
			return reason
		}
	}
	switch {
	case f.Message == "":
		return nil
	case f.StartStatus != 0:
		return &StartError{f.StartStatus, f.Message}
	}
	return errors.New(f.Message)
}
