//go:build linux

package mediator

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/userns"
)

func TestAReclaimTakesOnlyWhatTheBoxLeft(t *testing.T) {
	if !userns.HasAllIDs() {
		t.Log("only root can give files away here; test/boxes reclaims as an ordinary user")
		return
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const person, visitor, boxUser, server = 1000, 1001, 70, 71
	folder, outside := t.TempDir(), t.TempDir()
	create := func(dir, name string, owner int, mode uint32) {
		path := filepath.Join(dir, name)
		check(os.WriteFile(path, nil, 0o600))
		check(os.Chown(path, owner, owner))
		check(unix.Chmod(path, mode))
	}
	check(os.Chown(folder, person, person))
	create(folder, "old", visitor, 0o4755)
	create(folder, "edited", visitor, 0o644)
	// Files are stamped by a clock that moves in steps.
	created := time.Now()
	for !time.Unix(0, filestamp.Now()).After(created) {
		time.Sleep(time.Millisecond)
	}
	since := time.Unix(0, filestamp.Now())
	check(os.WriteFile(filepath.Join(folder, "edited"), []byte("more"), 0))
	create(folder, "stray", boxUser, 0o6755)
	create(folder, "in use", server, 0o600)
	create(folder, "the person's", person, 0o600)
	create(outside, "behind a link", boxUser, 0o4755)
	check(os.Symlink(outside, filepath.Join(folder, "link")))

	proc, err := openProcFolder()
	check(err)
	defer unix.Close(int(proc))
	top, err := unix.Open(folder, unix.O_PATH|unix.O_CLOEXEC, 0)
	check(err)
	defer unix.Close(top)
	reclaim{proc: proc, user: userns.Root, since: since, exempt: []int{server}, byRoot: true}.run(top)

	for name, want := range map[string]struct{ owner, mode uint32 }{
		"old": {visitor, 0o4755}, "edited": {visitor, 0o644}, "stray": {0, 0o755}, "in use": {server, 0o600},
		"the person's": {person, 0o600}, "link/behind a link": {boxUser, 0o4755},
	} {
		var stat unix.Stat_t
		check(unix.Stat(filepath.Join(folder, name), &stat))
		if stat.Uid != want.owner || stat.Mode&0o7777 != want.mode {
			t.Errorf("%s is %d's with mode %o, want %d's with %o", name, stat.Uid, stat.Mode&0o7777, want.owner, want.mode)
		}
	}
}
