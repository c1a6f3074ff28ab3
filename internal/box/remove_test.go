package box_test

import (
	"os"
	"path/filepath"
	"testing"

	"paddock/internal/box"
	"paddock/internal/box/node"
)

func TestARunningBoxStaysWithoutConsent(t *testing.T) {
	w := newWorld(t)
	_, place := w.boot("scratchbox", "a")
	w.check(w.remove(place, box.Consent{Held: true}))
	w.wantNodes(place.ID, "a")
	w.wantRunning(1)
}

func TestUnreviewedWorkStopsARemovalAndSurvivesAForcedOne(t *testing.T) {
	w := newWorld(t)
	w.commit()
	_, place := w.boot("wtbox", "a")
	work := filepath.Join(place.Dir, "new")
	w.write(work, "work")
	w.refused(w.remove(place, box.Consent{Stop: true, Held: true}), "unreviewed work in "+place.ID)
	w.wantFile(work, "work")
	w.wantTrash()

	w.check(w.remove(place, box.Consent{Stop: true, Held: true, Work: true}))
	w.wantNodes()
	w.wantTrash(place.ID)

	_, err := w.Trash.Restore(t.Context(), place.ID)
	w.check(err)
	w.wantFile(work, "work")
	w.wantTrash()
	w.git("rev-parse", "--verify", place.Worktree.Branch)
}

func TestARestoreLeavesTheNewHolderOfItsNameAlone(t *testing.T) {
	w := newWorld(t)
	w.Engine = w.engine(box.Config{Remedies: &box.Remedies{Remove: "drop", Restore: "undrop", ListTrash: "dropped"}})
	old, _ := w.boot("sh", "api")
	w.write(filepath.Join(old.Path(node.Held), "notes"), "old")
	w.check(w.remove(old, box.Consent{Stop: true, Held: true}))
	w.boot("sh", "api")

	_, err := w.Trash.Restore(t.Context(), "api")
	w.refused(err, "remove its holder with drop api, then run: undrop api@")
	w.wantTrash("api")
	w.wantRunning(1)
	_, err = w.Trash.Restore(t.Context(), "other")
	w.refused(err, `nothing in the trash is called "other": see dropped`)

	deleted, err := w.Trash.Empty()
	w.check(err)
	if len(deleted) != 1 {
		t.Fatalf("emptying deleted %v", deleted)
	}
	w.wantTrash()
}

func TestAPersistentBoxGoesToTheTrashWithWhatItInstalled(t *testing.T) {
	w := newWorld(t)
	n, boot := w.persistent("ws")
	w.check(boot())
	changes, _ := w.Targets.ChangesOf(n.Node)
	w.write(filepath.Join(changes, "installed"), "tool")
	_, err := w.Remover.RemoveLocked(n, box.Consent{Stop: true})
	w.refused(err, "ws keeps its files between boots")
	w.wantRunning(1)

	removal, err := w.Remover.RemoveLocked(n, box.Consent{Stop: true, Held: true})
	w.check(err)
	w.wantRunning(0)
	w.wantNodes()
	_, err = w.Trash.Restore(t.Context(), removal.Trashed.ID)
	w.check(err)
	w.wantFile(filepath.Join(changes, "installed"), "tool")
}

func TestListingChangesNothingThatRepairWould(t *testing.T) {
	w := newWorld(t)
	n, place := w.boot("scratchbox", "a")
	w.check(w.remove(n, box.Consent{Stop: true}))
	// This is how a command that is killed while it makes a place leaves it.
	marks, err := filepath.Glob(filepath.Join(place.Folder, "*", "ready"))
	w.check(err)
	w.check(os.Remove(marks[0]))
	w.check(os.Mkdir(w.Nodes.Folder("blank"), 0o700))

	before := w.state()
	forest, err := w.Inventory.Forest()
	w.check(err)
	w.wantNodes(place.ID)
	w.wantTrash()
	if after := w.state(); after != before {
		t.Fatalf("the state was\n%s\nand is now\n%s", before, after)
	}
	if !forest[0].Children[0].NeedsRepair {
		t.Fatal("the listing does not say that the place is unfinished")
	}

	w.Remover.Repair()
	w.wantNodes()
	w.wantTrash(place.ID)
}
