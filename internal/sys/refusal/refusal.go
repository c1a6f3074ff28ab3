// Package refusal marks the errors that mean "no" rather than "broken". They
// become a 4xx over HTTP and exit status 2 in dim.
package refusal

import (
	"errors"
	"fmt"
	"net/http"
)

// An Error is a request that was understood and turned down.
type Error struct {
	Status int // HTTP
	Err    error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// New refuses a request.
func New(format string, args ...any) error {
	return &Error{http.StatusBadRequest, fmt.Errorf(format, args...)}
}

// NotFound refuses a request for something that does not exist.
func NotFound(format string, args ...any) error {
	return &Error{http.StatusNotFound, fmt.Errorf(format, args...)}
}

// Unauthorized refuses a caller without valid credentials.
func Unauthorized(format string, args ...any) error {
	return &Error{http.StatusUnauthorized, fmt.Errorf(format, args...)}
}

// Wrap makes a refusal of err, unless it is nil.
func Wrap(err error) error {
	if err == nil {
		return nil
	}
	return &Error{http.StatusBadRequest, err}
}

// Is reports whether err is a refusal.
func Is(err error) bool { return Status(err) != http.StatusInternalServerError }

// Status is the HTTP status that answers err.
func Status(err error) int {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Status
	}
	return http.StatusInternalServerError
}
