package box_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"paddock/internal/place/clone"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/trust"
	"paddock/internal/driver"
)

func TestAForegroundBoxLeavesOnlyItsPlace(t *testing.T) {
	w := newWorld(t)
	p := w.plan("scratchbox", plan.Options{})
	w.check(w.tryBoot(p))
	w.wantNodes(p.Made[0].ID)
	w.wantRunning(0)
}

func TestAFailedBootLeavesNothing(t *testing.T) {
	for _, recipe := range []string{"sh", "scratchbox", "wtbox"} {
		t.Run(recipe, func(t *testing.T) {
			w := newWorld(t)
			w.commit()
			w.target.BootError = errors.New("out of order")
			w.refused(w.tryBoot(w.plan(recipe, plan.Options{Mode: plan.Idle})), "out of order")
			w.wantNodes()
			w.wantTrash()
			if branches := w.git("branch", "--list", "dabs/*"); branches != "" {
				t.Fatalf("branches are left: %s", branches)
			}
		})
	}
}

func TestAnInterruptedBootLeavesNothing(t *testing.T) {
	w := newWorld(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := w.Launcher.Boot(ctx, w.plan("sh", plan.Options{Mode: plan.Idle}))
	w.refused(err, "context canceled")
	w.wantNodes()
	w.wantRunning(0)
}

func TestANameIsTakenOnlyFromAnInactiveNode(t *testing.T) {
	w := newWorld(t)
	first, _ := w.boot("sh", "api")
	again := func() error { return w.tryBoot(w.plan("scratchbox", plan.Options{Mode: plan.Idle, Name: "api"})) }
	w.refused(again(), `the name "api" is in use`)
	w.wantNodes("api")
	w.wantRunning(1)

	w.check(w.Boxes.Stop(t.Context(), first))
	notes := filepath.Join(first.Path(node.Held), "notes")
	w.write(notes, "work")
	w.refused(again(), `the name "api" is in use`)
	w.wantFile(notes, "work")

	w.check(os.Remove(notes))
	w.check(again())
	if w.node("api").Instance == first.Instance {
		t.Fatal("the old node still has the name")
	}
}

func TestAForkHasTheFilesAndGoesItsOwnWay(t *testing.T) {
	w := newWorld(t)
	original, place := w.boot("scratchbox", "a")
	w.write(filepath.Join(place.Dir, "file"), "changed")
	fork := func() error {
		p, err := w.Planner.PlanFork(original, "b")
		w.check(err)
		return w.tryBoot(p)
	}

	w.target.BootError = errors.New("out of order")
	w.refused(fork(), "out of order")
	w.wantNodes(place.ID, "a")

	w.target.BootError = nil
	w.check(fork())
	second := w.node(w.node("b").Parent)
	if mounts := w.target.Specs[2].Mounts; second.ID == place.ID || mounts[0].Source != second.Dir {
		t.Fatalf("the fork stands on %s, and mounts %v", second.ID, mounts)
	}
	w.wantFile(filepath.Join(second.Dir, "file"), "changed")
	w.write(filepath.Join(second.Dir, "file"), "changed again")
	w.wantFile(filepath.Join(place.Dir, "file"), "changed")
}

func TestAProjectsRecipeNeedsTrustForEachGrant(t *testing.T) {
	w := newWorld(t)
	ask := func(ports string) *plan.Plan {
		w.write("dabs.yaml", "recipes: {db: {image: shell, command: sh, host_ports: ["+ports+"]}}")
		return w.plan("db", plan.Options{})
	}
	yes, no := func(trust.Request) bool { return true }, func(trust.Request) bool { return false }

	w.refused(w.tryBoot(ask("5432")), "is not trusted to connect to port 5432")
	w.refused(w.Trust.Require(ask("5432"), no), "is not trusted")
	if len(w.target.Specs) > 0 {
		t.Fatal("an untrusted recipe reached the target")
	}

	once := ask("5432")
	once.Options.TrustAll = true
	w.check(w.tryBoot(once))
	w.refused(w.Trust.Require(ask("5432"), nil), "is not trusted")

	w.check(w.Trust.Require(ask("5432"), yes))
	w.check(w.tryBoot(ask("5432")))
	w.refused(w.tryBoot(ask("5432, 22")), "connect to port 22")
}

func TestNetworkThatABoxAddedNeedsTrust(t *testing.T) {
	w := newWorld(t)
	recipe := func(egress string) string {
		return "recipes: {dev: {image: shell, command: sh, egress: " + egress + ", sources: [{mount: ., path: /work}]}}"
	}
	w.write("dabs.yaml", recipe("none"))
	writer, _ := w.boot("dev", "writer")
	w.write("dabs.yaml", recipe("open"))
	w.check(w.remove(writer, box.Consent{Stop: true}))
	w.refused(w.tryBoot(w.plan("dev", plan.Options{})), "have the egress open, in place of none (the box writer could have changed")
}

// persistent makes a node for a persistent box, and returns it locked with the way to boot it.
func (w world) persistent(id string) (n *node.Locked, boot func() error) {
	n, err := w.Nodes.Create(node.Record{ID: id, Kind: node.Box, Persistent: true, Instance: node.NewInstance(id)})
	w.check(err)
	w.t.Cleanup(n.Unlock)
	w.write("dabs.yaml", "recipes: {bare: {image: shell}}")
	return n, func() error { return w.tryBoot(w.plan("bare", plan.Options{Mode: plan.Persistent, Node: n})) }
}

func TestAPersistentBoxKeepsItsFilesThroughAStopAndAFailedStart(t *testing.T) {
	w := newWorld(t)
	n, boot := w.persistent("ws")
	w.check(boot())
	changes, _ := w.Targets.ChangesOf(n.Node)
	w.write(filepath.Join(changes, "installed"), "tool")

	w.check(w.Boxes.Stop(t.Context(), n.Node))
	if _, err := w.Boxes.Open(n.Node); !errors.Is(err, driver.ErrGone) {
		t.Fatalf("opening a stopped box gave %v", err)
	}
	w.target.BootError = errors.New("out of order")
	w.refused(boot(), "out of order")

	w.target.BootError = nil
	w.check(boot())
	w.wantRunning(1)
	w.wantFile(filepath.Join(changes, "installed"), "tool")
	if first, last := w.target.Specs[0], w.target.Specs[2]; first.Ref != last.Ref || !last.Persistent {
		t.Fatalf("it first booted as %+v, and then as %+v", first, last)
	}
}

func TestAUtilityHasNoNetworkAndLeavesNothing(t *testing.T) {
	w := newWorld(t)
	owner, _ := w.boot("sh", "owner")
	utility := clone.Utility{Argv: []string{"look"}, Mounts: []driver.Mount{{Source: w.project, Target: "/files", ReadOnly: true}}}
	w.check(w.Launcher.RunUtility(t.Context(), owner, utility))
	spec := w.target.Specs[1]
	if spec.Network.HasEgress() || !slices.Equal(spec.Mounts, utility.Mounts) {
		t.Fatalf("the utility booted as %+v", spec)
	}
	w.target.BootError = errors.New("out of order")
	w.refused(w.Launcher.RunUtility(t.Context(), owner, utility), "out of order")
	if left, _ := os.ReadDir(owner.Path(node.Tmp)); len(left) > 0 {
		t.Fatalf("left behind: %v", left)
	}
	w.wantNodes("owner")
	w.wantRunning(1)
}
