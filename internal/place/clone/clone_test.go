package clone

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/sys/state"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func layoutIn(t *testing.T, node string) place.Layout {
	folder := state.RealPathOrSame(t.TempDir())
	return place.Layout{Node: node, Dir: folder + "/box", Path: folder + "/held/workspace"}
}

func newClone(t *testing.T) *Clone {
	c := &Clone{Layout: layoutIn(t, "one"), Target: "far", Hosted: func(context.Context) []string { return nil }}
	c.Searcher = func() (Utility, error) { return Utility{}, nil }
	c.Changes = filepath.Join(c.Dir, "upper")
	must(t, os.MkdirAll(filepath.Join(c.Changes, "home"), 0o755))
	must(t, os.MkdirAll(c.Path, 0o755))
	return c
}

func TestGlanceNamesWorkAndRunsNothingOfTheClones(t *testing.T) {
	c := newClone(t)
	marker := filepath.Join(t.TempDir(), "ran")
	for _, args := range [][]string{
		{"init", "-q", "-b", "main"},
		{"-c", "user.name=T", "-c", "user.email=t@example.invalid", "commit", "-q", "--allow-empty", "-m", "first"},
		{"config", "core.fsmonitor", "touch " + marker},
	} {
		_, err := git.Plain(c.Path).Run(t.Context(), args...)
		must(t, err)
	}
	must(t, os.WriteFile(filepath.Join(c.Path, "new"), nil, 0o644))

	work, err := c.Glance(t.Context())
	must(t, err)
	if work.State != place.Unmerged || len(work.Unpushed) != 1 || work.Unpushed[0].Commits != 1 || work.Unpushed[0].Files != 1 {
		t.Errorf("the work is %+v", work)
	}
	if _, err := os.Stat(marker); err == nil {
		t.Error("Git obeyed the clone's settings")
	}
}

func TestWorkIsFoundByAUtilityThatOnlyReads(t *testing.T) {
	c := newClone(t)
	var request searchRequest
	c.RunUtility = func(_ context.Context, _ string, utility Utility) error {
		for _, mount := range utility.Mounts {
			if !mount.ReadOnly {
				t.Errorf("the utility can write %s", mount.Source)
			}
		}
		must(t, json.NewDecoder(utility.In).Decode(&request))
		return json.NewEncoder(utility.Out).Encode(summarize(place.Findings{}))
	}
	work, err := c.Work(t.Context())
	if err != nil || work.State != place.NoDiff || !slices.Equal(request.Folders, []string{"/workspace", "/home"}) {
		t.Errorf("a search of %v gave %+v: %v", request.Folders, work, err)
	}

	c.Changes = ""
	work, err = c.Work(t.Context())
	if err != nil || work.State != place.HasWork || len(work.Unreadable) != 1 {
		t.Errorf("files out of reach gave %+v: %v", work, err)
	}
}

func TestForkWritesOnlyToTheNewNode(t *testing.T) {
	c, at := newClone(t), layoutIn(t, "two")
	var owner string
	var writable []string
	c.RunUtility = func(_ context.Context, node string, utility Utility) error {
		owner = node
		for _, mount := range utility.Mounts {
			if !mount.ReadOnly {
				writable = append(writable, mount.Source)
			}
		}
		return nil
	}
	_, err := c.Fork(t.Context(), at)
	if err != nil || owner != "two" || !slices.Equal(writable, []string{filepath.Dir(at.Path), at.Dir}) {
		t.Errorf("the utility of %q can write %v: %v", owner, writable, err)
	}

	c.Changes = ""
	if _, err := c.Fork(t.Context(), at); err == nil || !strings.Contains(err.Error(), "one runs on far") {
		t.Errorf("files out of reach gave %v", err)
	}
}
