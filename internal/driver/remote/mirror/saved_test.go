package mirror

import (
	"errors"
	"os"
	"testing"
)

func TestAppliedListingIsTrueAndSeesLaterChanges(t *testing.T) {
	dir := t.TempDir()
	from, to, store, saved := Tree{Root: dir + "/from"}, Tree{Root: dir + "/to"}, Store{dir + "/to.store"}, dir+"/listed"
	must(t, errors.Join(os.MkdirAll(from.Root+"/sub", 0o755), os.Mkdir(to.Root, 0o755), os.Symlink("sub", from.Root+"/link"),
		os.WriteFile(from.Root+"/sub/file", []byte("one"), 0o755), os.WriteFile(from.Root+"/empty", nil, 0o644)))
	changes := Compare(Listing{}, list(t, from), Listing{}).Send
	carry(t, from, Tree{Root: to.Root}, changes, Listing{}, 1<<20)
	must(t, errors.Join(os.RemoveAll(to.Root), os.Mkdir(to.Root, 0o755)))
	made, err := to.Apply(changes, store)
	must(t, errors.Join(err, to.ListApplied(saved, changes, made)))
	if !Load(saved).IsLike(list(t, to)) {
		t.Fatalf("saved %v, but the tree is %v", Load(saved), list(t, to))
	}

	// Neither the size nor the time of modification gives this change away.
	before, err := os.Stat(to.Root + "/sub/file")
	must(t, err)
	must(t, errors.Join(os.WriteFile(to.Root+"/sub/file", []byte("two"), 0), os.Chtimes(to.Root+"/sub/file", before.ModTime(), before.ModTime())))
	after, err := to.Relist(saved)
	if must(t, err); !after.IsLike(list(t, to)) || after.IsLike(list(t, from)) {
		t.Fatalf("the change was missed: %v", after)
	}
}
