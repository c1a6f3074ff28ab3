package worktree

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"paddock/internal/place/gitrepo"
)

// A treeState is the state of a small tree: two files that both sides edit, with
// a line for each side's switch, and a file that only the branch has.
type treeState struct{ ours, theirs [3]int }

func (s treeState) files() map[string]string {
	files := map[string]string{}
	for i, name := range []string{"a", "b"} {
		files[name] = fmt.Sprintf("ours %d\n1\n2\n3\n4\ntheirs %d\n", s.ours[i], s.theirs[i])
	}
	if s.ours[2] > 0 {
		files["c"] = fmt.Sprintln(s.ours[2])
	}
	return files
}

// A story is a history for git fast-import.
type story struct {
	strings.Builder
	marks int
}

func (s *story) commit(branch string, parent int, state treeState) (mark int) {
	s.marks++
	fmt.Fprintf(s, "commit refs/heads/%s\nmark :%d\ncommitter T <t@example.invalid> %[2]d +0000\ndata 0\n", branch, s.marks)
	if parent > 0 {
		fmt.Fprintf(s, "from :%d\n", parent)
	}
	s.WriteString("deleteall\n")
	for name, text := range state.files() {
		fmt.Fprintf(s, "M 644 inline %s\ndata %d\n%s\n", name, len(text), text)
	}
	return s.marks
}

// Whichever commit of a branch was squashed, and whatever the base does around
// that, the branch has landed only if the base has its last state, and a merge
// from the commit that was found gives that state.
func TestSquashIsFoundAndNothingMore(t *testing.T) {
	ctx := t.Context()
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		var history story
		var branch, base treeState
		start := history.commit("base", 0, base)
		states, tip := []treeState{}, start
		for range 1 + random.IntN(4) {
			for before := branch; branch == before; {
				branch.ours[random.IntN(3)] = random.IntN(3)
				branch.ours[random.IntN(3)] = random.IntN(3)
			}
			tip = history.commit("branch", tip, branch)
			states = append(states, branch)
		}
		squashed := random.IntN(len(states))
		top := start
		for step := range 3 {
			if step == 1 {
				base.ours = states[squashed].ours
			} else {
				base.theirs[random.IntN(2)] = random.IntN(3)
			}
			top = history.commit("base", top, base)
		}
		history.commit("wanted", top, treeState{branch.ours, base.theirs})

		s, err := gitrepo.NewScratch(t.TempDir(), 20)
		must(t, err)
		must(t, os.Mkdir(filepath.Join(s.Dir, "objects", "pack"), 0o700))
		_, err = s.Output(ctx, strings.NewReader(history.String()), "fast-import", "--quiet")
		must(t, err)
		last, whole, err := new(Worktree).lastLanded(ctx, s.Repo, "base", "branch")
		must(t, err)
		if whole && base.ours != branch.ours {
			t.Fatalf("seed %d: %v passes for landed, though the base has %v", seed, states, base)
		}
		// If the branch has been in its last state before, the squash may have been of that time.
		isNew := slices.Index(states, branch) == len(states)-1 && branch != treeState{}
		if !whole && squashed == len(states)-1 && isNew {
			t.Fatalf("seed %d: the squash of %v was not found in %v", seed, states, base)
		}
		ours, err := s.TrialCommit(ctx, "base^{tree}", strings.Fields("base "+last)...)
		must(t, err)
		got, _, err := s.MergeTree(ctx, ours, "branch")
		must(t, err)
		if want, _ := s.TreeOf(ctx, "wanted"); got != want {
			t.Fatalf("seed %d: merging %v into %v from %q gives another tree", seed, states, base, last)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
