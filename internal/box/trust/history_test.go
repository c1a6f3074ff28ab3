package trust

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"paddock/internal/net/policy"
)

func TestLongHistoryStaysBoundedAndStillBlames(t *testing.T) {
	store, project := Store{Dir: t.TempDir()}, t.TempDir()
	file := filepath.Join(project, "dabs.yaml")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	closed := policy.Rules{Mode: policy.None}
	definition := Definition{
		Scope: project, Name: "a", Access: Access{Egress: closed}, Files: []string{file},
		Periods: func(b Baseline) []WritePeriod { return store.PeriodsSince(b.At) },
	}
	must(store.Accept(project, definition))
	period := WritePeriod{Writer: strings.Repeat("w", 1000), Folders: []string{project}, Egress: []policy.Rules{closed}}
	for i := range 600 {
		must(store.Begin(project, period))
		if i == 0 {
			must(os.WriteFile(file, []byte("widened"), 0o600))
		}
		must(store.End(project))
	}
	if info, err := os.Stat(store.historyPath()); err != nil || info.Size() >= longestHistory {
		t.Errorf("the history was not shortened: %v", err)
	}
	definition.Access.Egress = openEgress()
	if grants := store.Widening(definition); len(grants) != 1 || !strings.Contains(grants[0], "an earlier box") {
		t.Errorf("the first box's change was forgotten: %q", grants)
	}
}
