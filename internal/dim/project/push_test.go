package project

import (
	"os"
	"testing"

	"paddock/internal/dim/forge"
)

func TestPushStaysPendingUntilItIsLogged(t *testing.T) {
	s := NewStore(t.TempDir(), nil, "")
	push := forge.Push{
		Repo:    forge.Repo{Project: "acme", Alias: "app"},
		Updates: []forge.Update{{Ref: forge.Heads + "topic", Old: "a", New: "b"}},
	}
	if err := s.ExpectPush(push); err != nil {
		t.Fatal(err)
	}
	// A folder in the log's place stops root from writing it too.
	if err := os.Mkdir(s.logPath("acme"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := s.RecordPush(t.Context(), push); err == nil {
		t.Fatal("a push was recorded without a log")
	}
	if _, err := os.Stat(s.pendingPath(push.Repo)); err != nil {
		t.Fatalf("the push is in neither the log nor the pending note: %v", err)
	}
}
