package embedded

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/state"
)

// orphanTimeout bounds the wait for the gits of a killed controller. One that takes
// longer is still checking objects, and its hook will refuse for lack of an answer.
const orphanTimeout = 5 * time.Second

// lockWriters returns a locked file for every git that moves refs to inherit.
// Those of a killed controller run on for a moment, so it first waits for them:
// what they did must be known before it can be put in the log.
func lockWriters(dir string) (*os.File, error) {
	path := filepath.Join(dir, "writers.lock")
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, state.FileMode)
	if err != nil {
		return nil, err
	}
	for began := time.Now(); time.Since(began) < orphanTimeout; time.Sleep(2 * time.Millisecond) {
		if !errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			break
		}
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_SH); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
