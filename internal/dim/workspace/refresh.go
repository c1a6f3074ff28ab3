package workspace

import (
	"context"
	"fmt"
	"strings"

	"paddock/internal/dim/forge"
	"paddock/internal/driver"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/refusal"
)

// A move is what a refresh does with the checkout.
type move string

const (
	dryRun       move = "check"
	fastForward  move = "forward" // the branch that is checked out
	switchBranch move = "switch"  // to the root branch, which is fast-forwarded
	resetBranch  move = "reset"   // the same, by force
)

// refreshScript runs in the workspace, because Git obeys settings that the
// workspace can write. It checks everything before it moves anything.
const refreshScript = `move=$1 url=$2 branch=$3 commit=$4 name=$5
refuse() { echo "$*" >&2; exit 1; }
contains() { git merge-base --is-ancestor "$2" "$1"; }
command -v git >/dev/null || refuse "its image has no git"
changes=$(git status --porcelain --untracked-files=no --ignore-submodules) || exit
[ -z "$changes" ] || refuse "it has uncommitted changes; commit or stash them:
$changes"
git cat-file -e "$commit" 2>/dev/null && [ "$(git rev-parse -q --verify "refs/remotes/origin/$branch")" = "$commit" ] ||
	git fetch --quiet --no-recurse-submodules "$url" "+refs/heads/$branch:refs/remotes/origin/$branch" || exit
case $move in
check | forward)
	current=$(git symbolic-ref -q --short HEAD) || refuse "no branch is checked out; \"dim workspace align $name\" switches to $branch"
	contains HEAD "$commit" && exit 0
	other="switch to $branch with \"dim workspace align $name\""
	[ "$current" != "$branch" ] || other="drop its own commits with \"dim workspace align $name --reset\""
	contains "$commit" HEAD || refuse "its branch $current has diverged from origin/$branch; merge or rebase it, or $other"
	[ "$move" = forward ] || { git read-tree -n -m -u HEAD "$commit" && echo forward; exit; }
	git merge --quiet --ff-only --no-overwrite-ignore "$commit" ;;
*)
	old=$(git rev-parse -q --verify "refs/heads/$branch") || old=$commit
	if [ "$move" = switch ] && contains "$old" "$commit"; then
		commit=$old
	elif [ "$move" = switch ] && ! contains "$commit" "$old"; then
		refuse "its $branch has diverged from the project's; \"dim workspace align $name --reset\" drops its own commits"
	fi
	left=$(git log --oneline --no-decorate HEAD "$old" --not "$commit" --remotes --exclude="$branch" --branches) || exit
	git checkout --quiet --no-overwrite-ignore -B "$branch" "$commit" || exit
	[ -z "$left" ] || echo "these commits are now on no branch, and stay in git reflog:
$left" >&2 ;;
esac`

// runRefresh saves the root's hooks first, so that a commit with unusable ones moves nothing.
func (l locked) runRefresh(ctx context.Context, root Root, how move) (result string, err error) {
	if err := l.saveHooks(ctx, root); err != nil {
		return "", err
	}
	const most = 4 << 10
	out, stderr := &capped.Head{Limit: most}, &capped.Head{Limit: most}
	command := driver.Command{Argv: []string{"sh", "-c", refreshScript, "dim", string(how), l.rootURL(), forge.Short(root.Ref), root.Commit, l.Name}}
	status, err := l.Exec(ctx, l.Workspace, command, driver.Streams{Out: out, Err: stderr})
	message := strings.TrimSpace(string(stderr.Data))
	switch {
	case ctx.Err() != nil:
		return "", errInterrupted
	case err != nil:
		return "", fmt.Errorf("refresh workspace %s: %w", l.Name, err)
	case status != 0:
		return "", refusal.New("cannot refresh workspace %s: %s", l.Name, message)
	case message != "":
		l.Engine.Note(message)
	}
	return strings.TrimSpace(string(out.Data)), nil
}

// checkRefresh refuses what a refresh, or the setup after it, would refuse.
func (l locked) checkRefresh(ctx context.Context, root Root, allowUnreviewed bool) error {
	result, err := l.runRefresh(ctx, root, dryRun)
	if err != nil || move(result) == fastForward {
		return err
	}
	// The checkout stays as it is, and its hooks will be compared with those of the new commit.
	after := *l.Workspace
	after.RootCommit = root.Commit
	_, err = after.hooks(allowUnreviewed)
	return err
}

// refresh brings the checkout and the hooks to the reviewed commit, or changes neither.
func (l locked) refresh(ctx context.Context, root Root, how move) error {
	if _, err := l.runRefresh(ctx, root, how); err != nil {
		return err
	}
	if l.RootCommit != root.Commit && l.Phase != Stopped {
		changed, _ := root.bare().Git().Differences(ctx, l.RootCommit, root.Commit, settingsFile, otherSpelling)
		if len(changed) > 0 {
			l.Engine.Note(fmt.Sprintf("%s has changed, and applies from `dim workspace restart %s`", settingsFile, l.Name))
		}
	}
	if err := l.flush(); err != nil {
		return err
	}
	l.RootRef = root.Ref
	if err := l.useCommit(root); err != nil {
		return err
	}
	return ctx.Err()
}
