package filetree

import (
	"errors"
	"time"
)

// A Watcher cannot be had on macOS, where each folder would need an open file.
type Watcher struct{}

// NewWatcher fails.
func NewWatcher() (*Watcher, error) { return nil, errors.ErrUnsupported }

func (*Watcher) Add(*Dir, bool) (int, error)          { return 0, errors.ErrUnsupported }
func (*Watcher) Next(time.Duration) ([]Change, error) { return nil, errors.ErrUnsupported }
func (*Watcher) Close()                               {}
