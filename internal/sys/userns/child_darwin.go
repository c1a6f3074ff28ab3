package userns

import (
	"context"
	"errors"
	"os"

	"paddock/internal/sys/wire"
)

// macOS has no namespaces, and its engines give all of a box's files to the invoking user.
func (t Job[In, Out]) runInNamespace(_ context.Context, input In, files []*os.File) (Out, error) {
	return t.Do(input, files)
}

// A Child is never started here.
type Child struct{ Conn *wire.Conn }

// Spawn fails: every role is a job for native boxes or their images.
func Spawn(string, uintptr, []string) (*Child, error) { return nil, errors.ErrUnsupported }

func (*Child) Stop()    {}
func (*Child) Release() {}
