package review_test

import (
	"errors"
	"strings"
	"testing"

	"paddock/internal/change"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/review"
	. "paddock/test/dimproject"
)

func TestEveryActionRefusesAnotherCommit(t *testing.T) {
	w := newWorld(t)
	newer := w.push("topic", Files{"more": "x"})
	w.Check(w.approve(newer))
	ctx, q := w.Context(), review.Request{ID: w.id, Commit: w.head, Body: "text"}
	for _, act := range []func() (review.Review, error){
		func() (review.Review, error) { return w.reviews.Comment(ctx, forge.Actor{}, q) },
		func() (review.Review, error) { return w.reviews.Approve(ctx, q) },
		func() (review.Review, error) { return w.reviews.Reject(ctx, q) },
		func() (review.Review, error) { return w.reviews.Close(ctx, q) },
		func() (review.Review, error) { return w.reviews.Merge(ctx, q) },
	} {
		_, err := act()
		moved, found := errors.AsType[*review.MovedError](err)
		Equal(t, found, true)
		Equal(t, moved.Head, newer)
	}
	Equal(t, len(w.show().Comments), 1)

	w.mustMerge(review.Request{Commit: newer})
	w.mustMerge(review.Request{Commit: newer})
	w.cannotMerge(q, "it has moved")
	Equal(t, len(w.Logged("merge")), 1)
}

func TestWorkspaceCannotChooseTheQuotedCode(t *testing.T) {
	w := newWorld(t)
	lines := []change.LineComment{{Path: "README", Line: 2, Code: "made up\n", Text: "see"}}
	r, err := w.reviews.Comment(w.Context(), forge.Actor{Workspace: "w"}, review.Request{ID: w.id, Lines: lines})
	w.Check(err)
	Equal(t, r.Comments[0].Lines[0].Code, "world\n")
}

func TestLongQuoteIsCut(t *testing.T) {
	w := newWorld(t)
	w.push("topic", Files{"long": strings.Repeat("é", change.MaxQuote) + "\r\nend"})
	lines := []change.LineComment{{Path: "long", Line: 1, EndLine: 2, Text: "a"}, {Path: "long", Line: 2, Text: "b"}}
	quoted, err := w.show().Set().Quote(w.Context(), lines)
	w.Check(err)
	w.Check(change.CheckComments(quoted))
	Equal(t, strings.HasSuffix(quoted[0].Code, "é…\n"), true)
	Equal(t, quoted[1].Code, "end\n")
}

func TestSinceLastLook(t *testing.T) {
	const middle = "\n2\n3\n4\n5\n6\n7\n8\n"
	for name, c := range map[string]struct {
		// The target gets onBase, and the branch is then made anew on it, with the files of rebased.
		onBase, rebased Files
		want            string
	}{
		"a plain rebase":       {Files{"f": "1" + middle + "base\n"}, Files{"f": "read" + middle + "base\n"}, ""},
		"a rebase and an edit": {Files{"f": "1" + middle + "base\n"}, Files{"f": "new" + middle + "base\n"}, "f -read +new"},
		"undoing the base":     {Files{"f": "1" + middle + "base\n"}, Files{"f": "read" + middle + "9\n"}, "f -base +9"},
		"dropping the edit":    {Files{"g": "x\n"}, Files{"h": "y\n"}, "f -read +1 h +y"},
		"a conflict":           {Files{"f": "base" + middle + "9\n"}, Files{"f": "both" + middle + "9\n"}, "f -base +both"},
		"a rename on the base": {Files{"f": "", ".envrc": "1" + middle + "9\n"}, Files{".envrc": "read" + middle + "9\n"}, ".envrc -1 +read"},
		"undoing a deletion":   {Files{"f": ""}, Files{"f": "read" + middle + "9\n"}, "f +read +2 +3 +4 +5 +6 +7 +8 +9"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			rebase := func(onBase, files Files) string {
				head := w.Commit(w.push("main", onBase), files)
				w.Move(forge.Heads+"topic", head)
				return head
			}
			w.Check(w.approve(rebase(Files{"f": "1" + middle + "9\n"}, Files{"f": "read" + middle + "9\n"})))
			rebase(c.onBase, c.rebased)
			news, err := w.reviews.SinceLastLook(w.Context(), w.show())
			w.Check(err)
			var got []string
			for _, file := range news.Files {
				patch, _, err := news.Patch(w.Context(), 1<<20, file.Path)
				w.Check(err)
				got = append(got, file.Path)
				_, hunks, _ := strings.Cut(string(patch), "\n@@")
				for _, line := range strings.Split(hunks, "\n") {
					if strings.HasPrefix(line, "+") || strings.HasPrefix(line, "-") {
						got = append(got, line)
					}
				}
			}
			Equal(t, strings.Join(got, " "), c.want)
		})
	}
}
