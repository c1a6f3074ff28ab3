package state

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
)

func TestAwaitReportsASlowLockAndThenTakesIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	try := func() (*Lock, error) { return TryLockFile(path) }
	first, err := try()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := Await(ctx, try, cancel); !errors.Is(err, context.Canceled) {
		t.Fatalf("a cancelled wait gave %v", err)
	}
	second, err := Await(t.Context(), try, first.Unlock)
	if err != nil {
		t.Fatal(err)
	}
	second.Unlock()
}
