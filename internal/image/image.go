// Package image keeps root filesystems: pulled, built or staged. Layers never
// change once made, and every command that makes one may be killed at any time.
package image

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"paddock/internal/image/layer"
	"paddock/internal/sys/userns"
)

// Config is how an image wants to be run, with Docker's names in JSON.
type Config = v1.Config

// A Kind says where an image came from.
type Kind string

const (
	Pulled  Kind = "pulled"
	Built   Kind = "built"
	Staged  Kind = "staged"
	Bundled Kind = "bundled"
	// Warm is no image, but the results of a setup, which are listed with them.
	Warm Kind = "warm"
	// Prepared is none either, but the files of next worktrees, which a prune deletes too.
	Prepared Kind = "prepared"
)

// An Image is layers and how to run them.
type Image struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Kind    Kind      `json:"kind"`
	Origin  string    `json:"origin"` // a reference, or the path of a Dockerfile or a folder
	Created time.Time `json:"created"`
	// Layers are lowest first: IDs in the store, or the path of a staged root.
	Layers []string `json:"layers"`
	Config Config   `json:"config"`
}

// Progress is told of long work, from any goroutine. Every field may be nil.
type Progress struct {
	// Note is given a line that is worth keeping on the screen.
	Note func(line string)
	// Transfer is told how many bytes of a layer have come.
	Transfer func(layer string, done, total int64)
	// Output takes what a build's commands print.
	Output io.Writer
	// Done is called when the work is over, however it went.
	Done func()
}

// OrSilent returns the progress with no nil field.
func (p Progress) OrSilent() Progress {
	if p.Note == nil {
		p.Note = func(string) {}
	}
	if p.Transfer == nil {
		p.Transfer = func(string, int64, int64) {}
	}
	if p.Done == nil {
		p.Done = func() {}
	}
	if p.Output == nil {
		p.Output = io.Discard
	}
	return p
}

// Roles are the jobs that this package starts the binary again for.
func Roles() []userns.Role {
	return append(layer.Roles(), syncRole())
}

// Key names something by everything that it depends on.
func Key(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		sum := sha256.Sum256([]byte(part))
		hash.Write(sum[:])
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// KeyOf is Key for a record.
func KeyOf[T any](record T) string {
	data, _ := json.Marshal(record)
	return Key(string(data))
}
