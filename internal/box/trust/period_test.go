package trust

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"paddock/internal/net/policy"
)

func TestAnEditRightAfterAPeriodIsNotTheBoxs(t *testing.T) {
	store, project := Store{Dir: t.TempDir()}, t.TempDir()
	for i := range 10 {
		period := WritePeriod{Folders: []string{project}, Egress: []policy.Rules{{Mode: policy.None}}}
		if err := store.Begin(project, period); err != nil {
			t.Fatal(err)
		}
		time.Sleep(11 * time.Millisecond) // longer than a tick, as a real box lasts
		if err := store.End(project); err != nil {
			t.Fatal(err)
		}
		edited := filepath.Join(project, strconv.Itoa(i))
		if err := os.WriteFile(edited, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		for _, ended := range store.PeriodsSince(0) {
			if ended.spans(edited, changeTime(edited)) {
				t.Fatalf("round %d: the edit falls into a period that had ended", i)
			}
		}
	}
}
