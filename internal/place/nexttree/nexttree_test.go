package nexttree

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/internal/place/gitrepo"
	"paddock/internal/place/warmtree"
	"paddock/internal/sys/state"
)

// commits change what the next commit has, and settings how any commit is checked out.
var (
	commits = []string{
		`echo "$N" >>text`, `echo "$N" >>secret.up`, `chmod +x text`, `mkdir -p new/deep; echo "$N" >new/deep/file`, `rm -rf new`,
		`rm -rf kind; echo file >kind`, `rm -rf kind; mkdir kind; echo inner >kind/file`, `rm -rf kind; ln -s text kind`,
		`echo 'text eol=crlf' >>.gitattributes`, `echo '*.up filter=up' >>.gitattributes`, `: >.gitattributes`,
		`echo deps/ >.gitignore`, `printf 'deps/\nbuilt\n' >.gitignore`, `echo tracked >built; git add -f built`, `mkdir -p deps; echo tracked >deps/own; git add -f deps/own`,
		`git rm -qrf --ignore-unmatch built deps`,
	}
	settings = []string{
		`git config core.autocrlf true`, `git config core.symlinks false`, `git config filter.up.smudge 'tr a-z A-Z'`,
		`echo "$N" >"$HOME/word"; git config filter.up.smudge 'cat "$HOME/word" -'`, `echo "$N" >"$HOME/word"`,
		`echo 'text ident eol=crlf' >.git/info/attributes`, `echo built >.git/info/exclude`,
		`mkdir -p "$HOME/.config/git"; echo '* eol=crlf' >"$HOME/.config/git/attributes"`,
	}
)

// Whatever is committed or set between the preparing and the cut, a tree that is taken equals a fresh one.
func TestPreparedTreeEqualsFreshOne(t *testing.T) {
	for _, role := range []string{"GIT_AUTHOR_", "GIT_COMMITTER_"} {
		t.Setenv(role+"NAME", "T")
		t.Setenv(role+"EMAIL", "t@example.invalid")
	}
	t.Setenv("XDG_CONFIG_HOME", "")
	changes := rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom(commits), rapid.SampledFrom(commits), rapid.SampledFrom(settings)), 0, 4)
	const cases = 24
	taken := 0
	for seed := range cases {
		w := newWorld(t)
		before, after := changes.Example(2*seed), changes.Example(2*seed+1)
		w.apply(before)
		warm := w.harvest()
		prepared := w.cut(warm)
		w.must(os.MkdirAll(prepared.folder(), 0o700))
		w.must(prepared.prepare(t.Context()))
		w.apply(after)

		cut, ours, fresh := w.cut(warm), w.folder("ours"), w.folder("fresh")
		tree := Take(t.Context(), cut, ours)
		if tree == nil {
			continue
		}
		taken++
		_, err := tree.Finish(t.Context(), ours+".index")
		w.must(err)
		checkout := warmtree.CheckoutOf(cut.Repo, fresh, fresh+".index")
		_, err = gitrepo.CheckOut(t.Context(), checkout.Git, cut.Commit, nil)
		w.must(err)
		w.must(warm.Give(t.Context(), checkout))
		if got, want := w.describe(ours), w.describe(fresh); !maps.Equal(got, want) {
			t.Fatalf("prepared after %q, and cut after %q:\n got %q\nwant %q", before, after, got, want)
		}
	}
	if taken < cases/4 {
		t.Fatalf("only %d of %d trees were taken", taken, cases)
	}
}

// A world is a home with a repository.
type world struct {
	*testing.T
	home, project string
	store         gitrepo.Store
	steps         int
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, home: state.RealPathOrSame(t.TempDir())}
	t.Setenv("HOME", w.home)
	w.project, w.store = w.folder("project"), gitrepo.Store{Dir: w.folder("state")}
	w.apply([]string{`git init -q; printf 'deps/\nbuilt\n' >.gitignore; echo '$Id$' >text; echo lower >secret.up; echo 0 >"$HOME/word"`})
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) folder(name string) string {
	dir := filepath.Join(w.home, name)
	w.must(os.Mkdir(dir, 0o777))
	return dir
}

func (w *world) apply(changes []string) {
	w.steps++
	script := fmt.Sprintf("N=%d\n%s\ngit add -A; git commit -qm step --allow-empty", w.steps, strings.Join(changes, "\n"))
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = w.project
	if output, err := cmd.CombinedOutput(); err != nil {
		w.Fatalf("%s: %v: %s", script, err, output)
	}
}

func (w *world) cut(warm *warmtree.Files) Cut {
	repo, err := w.store.Find(w.Context(), w.project)
	w.must(err)
	commit, _ := repo.Tip(w.Context())
	return Cut{Store: w.store, Repo: repo, Commit: commit, Warm: warm}
}

// harvest plays a setup that leaves a folder and a file.
func (w *world) harvest() *warmtree.Files {
	cut, dir := w.cut(nil), filepath.Join(w.home, "warm")
	scratch, _, err := warmtree.NewScratch(w.Context(), w.store, cut.Repo, cut.Commit, w.folder("scratch"), "")
	w.must(err)
	w.must(os.MkdirAll(filepath.Join(scratch.Tree, "deps"), 0o777))
	for _, name := range []string{"deps/lib", "deps/own", "built"} {
		w.must(os.WriteFile(filepath.Join(scratch.Tree, name), []byte("warm"), 0o666))
	}
	_, _, err = scratch.Harvest(w.Context(), dir)
	w.must(err)
	files, err := warmtree.Open(dir)
	w.must(err)
	return files
}

// describe has the mode and the content of each entry of a tree.
func (w *world) describe(tree string) map[string]string {
	entries := map[string]string{}
	w.must(filepath.Walk(tree, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			data, err := os.ReadFile(path)
			w.must(err)
			content = string(data)
		}
		entries[strings.TrimPrefix(path, tree)] = info.Mode().String() + " " + content
		return nil
	}))
	return entries
}
