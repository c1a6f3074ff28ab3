package checkout

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/sys/filetree"
)

// checkedOut returns the commit that the box is on. It is empty on the box's
// own branch, which every sync carries.
func (p *private) checkedOut() (at sideTip, err error) {
	err = filetree.Walk(p.boxGit(), func(box *filetree.Dir) error {
		head, err := readValue(box, "HEAD")
		name, onBranch := strings.CutPrefix(head, symbolic)
		if !onBranch {
			at = sideTip{"detached", head}
		} else if name != p.Branch {
			var all refs
			all, err = readRefs(box)
			at = sideTip{short(name), all[name]}
		}
		return err
	})
	return at, err
}

// followBox takes the commit that a box has switched to as the tip, since the
// files are that commit's. It returns the side work that still stays behind.
func (p *proposal) followBox(ctx context.Context, side []string) ([]string, error) {
	if !exists(filepath.Join(p.privateDir(), ledgerName)) {
		return side, nil
	}
	var at sideTip
	err := withPrivate(p.privateDir(), func(box *private) (err error) {
		if at, err = box.checkedOut(); err == nil && isObjectID(at.commit) && at.commit != p.tip {
			p.astray = box.importObjects(ctx, p.own, []string{at.commit}, []string{p.tip})
		}
		return err
	})
	switch {
	case err != nil, p.astray != nil, !isObjectID(at.commit), at.commit == p.tip:
		return side, err
	case p.parent.isAncestor(ctx, p.tip, at.commit):
		p.tip = at.commit
	default:
		where := "on " + at.label
		if at.label == "detached" {
			where = "on a detached HEAD"
		}
		p.astray = fmt.Errorf("a box left %s %s, which lacks commits of %s: in a box on it, finish any rebase, "+
			"go back with git switch %[3]s, or make that the work with git switch -C %[3]s", p.Node, where, p.Branch)
	}
	return slices.DeleteFunc(side, func(work string) bool { return work == describe(at.label) }), nil
}
