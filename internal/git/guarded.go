package git

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

// A Checkout is a working tree of a user's repository. A box may write the
// tree, but not the Git directories.
type Checkout struct {
	Tree   string
	GitDir string // this tree's HEAD and index
	Common string // refs, objects and config
	// Settings are the user's, from every file. Only those that Applies admits are used.
	Settings []Setting
	// CommonDirs is a folder that no box can write. Guarded keeps its own common directories there.
	CommonDirs string
}

// FailingProgram takes the place of a program that must not run.
const FailingProgram = "false"

const (
	// formatKeys say how the repository is stored. Git reads them only from its config file.
	formatKeys = "core.repositoryformatversion extensions.objectformat extensions.compatobjectformat extensions.refstorage " +
		"extensions.preciousobjects extensions.relativeworktrees"
	// dataKeys name no program.
	dataKeys = "user.name user.email user.useconfigonly author.name author.email committer.name committer.email " +
		"user.signingkey gpg.format i18n.commitencoding " +
		"core.autocrlf core.eol core.safecrlf core.filemode core.ignorecase core.symlinks core.precomposeunicode core.trustctime " +
		"core.checkstat core.protecthfs core.protectntfs core.quotepath core.attributesfile core.excludesfile " +
		"core.sparsecheckout core.sparsecheckoutcone index.sparse index.version " +
		"core.sharedrepository core.logallrefupdates core.compression core.loosecompression pack.compression " +
		"merge.renames merge.renamelimit merge.directoryrenames merge.renormalize merge.default merge.*.name merge.*.recursive " +
		"diff.renames diff.renamelimit diff.algorithm filter.*.required " +
		"branch.*.remote branch.*.merge remote.*.fetch remote.*.promisor extensions.partialclone"
	filterKeys = "filter.*.clean filter.*.smudge filter.*.process"
	// programKeys name the only programs of the user's that Git runs for us:
	// without them a file or commit would not be what the user's own Git makes.
	programKeys = filterKeys + " merge.*.driver gpg.program gpg.*.program gpg.*.defaultkeycommand"

	// guardedVerbs change no setting, and reach no other machine.
	guardedVerbs = "cat-file check-attr check-ignore checkout-index commit-tree diff-files diff-index diff-tree fetch for-each-ref " +
		"hash-object index-pack log ls-files ls-tree merge-base merge-tree mktree pack-objects patch-id read-tree reflog rev-list rev-parse " +
		"show-ref status symbolic-ref unpack-objects update-index update-ref write-tree"
)

// Applies reports whether Guarded uses a setting.
func Applies(s Setting) bool {
	shape := s.Shape()
	return OneOf(shape, formatKeys) || OneOf(shape, dataKeys) || OneOf(shape, programKeys)
}

// NamesProgram reports whether Guarded may run a setting's value.
func NamesProgram(s Setting) bool { return OneOf(s.Shape(), programKeys) }

// Guarded runs git on a checkout without its config file or hooks. Git has no
// switch for that, so it is given another common directory, with a config
// file of ours and links to the repository's data.
func Guarded(c Checkout) Repo {
	var format, settings []Setting
	for _, s := range c.Settings {
		switch shape := s.Shape(); {
		case OneOf(shape, formatKeys):
			format = append(format, s)
		case OneOf(shape, filterKeys) && s.Value != "":
			settings = append(settings, Setting{s.Key, c.outsideTree(s.Value)})
		case Applies(s):
			settings = append(settings, s)
		}
	}
	g := &commonDir{common: c.Common, config: FormatSettings(format)}
	sum := sha256.Sum256(append([]byte(c.Common), g.config...))
	g.dir = filepath.Join(c.CommonDirs, hex.EncodeToString(sum[:8]))

	r := Plain(c.Tree)
	r.common = g
	r.config = []string{
		"core.hooksPath=" + os.DevNull, "gc.auto=0", "maintenance.auto=false",
		"core.splitIndex=false", "core.untrackedCache=false", "core.fsync=reference",
		"protocol.allow=never", "protocol.file.allow=always",
	}
	r = r.WithEnv(
		"GIT_DIR="+c.GitDir, "GIT_WORK_TREE="+c.Tree, "GIT_COMMON_DIR="+g.dir,
		"GIT_OBJECT_DIRECTORY="+filepath.Join(c.Common, "objects"),
		"GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "PATH="+c.searchPath(),
	)
	return r.WithEnv(settingsAsVariables(settings)...)
}

// DefaultFile is where Git looks for one of the user's files if no setting names it.
func DefaultFile(name string) string {
	if home := os.Getenv("XDG_CONFIG_HOME"); home != "" {
		return filepath.Join(home, "git", name)
	}
	return filepath.Join(os.Getenv("HOME"), ".config", "git", name)
}

// settingsAsVariables is git -c for keys that may hold an equals sign.
func settingsAsVariables(settings []Setting) []string {
	env := []string{fmt.Sprint("GIT_CONFIG_COUNT=", len(settings))}
	for i, s := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.Key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.Value))
	}
	return env
}

// outsideTree makes a filter start in the Git directory. Git would start it in
// the tree, where python -m, make or npx would pick up a file of the box's. The
// filter sees the user's real settings, since it may keep its key there.
func (c Checkout) outsideTree(command string) string {
	if command == FailingProgram {
		return command
	}
	setUp := "cd " + shellWord(c.Common) + " || exit; export GIT_WORK_TREE=" + shellWord(c.Common) + "; "
	setUp += "unset GIT_COMMON_DIR GIT_CONFIG_COUNT GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM; "
	for _, name := range []string{"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"} {
		if value, set := os.LookupEnv(name); set {
			setUp += "export " + name + "=" + shellWord(value) + "; "
		}
	}
	return setUp + command
}

// shellWord quotes text for a filter's command, in which Git expands %f and %%.
func shellWord(text string) string {
	return "'" + strings.NewReplacer("'", `'\''`, "%", `%''`).Replace(text) + "'"
}

// searchPath is PATH without the folders in the tree, where a box could put a
// program of a filter's name. A home directory under Git is not such a tree.
func (c Checkout) searchPath() string {
	folders := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool {
		inTree := strings.HasPrefix(folder+"/", c.Tree+"/") && c.Tree != os.Getenv("HOME")
		return inTree || !filepath.IsAbs(folder)
	})
	return strings.Join(folders, string(filepath.ListSeparator))
}

// A commonDir is the folder that Git is given in place of a repository's common directory.
type commonDir struct {
	dir, common string
	config      []byte
}

// admit is called before each run. It makes the folder when it is first needed.
func (g *commonDir) admit(verb string) error {
	if !OneOf(verb, guardedVerbs) {
		return fmt.Errorf("git %s is not among the commands that run on a user's repository", verb)
	}
	if _, err := os.Stat(filepath.Join(g.dir, "config")); err == nil {
		return nil
	}
	if err := g.create(); err != nil {
		return fmt.Errorf("prepare to run Git in %s: %w", g.common, err)
	}
	return nil
}

// create may run in several commands at once. The config file is written last,
// so that its presence shows the folder to be complete.
func (g *commonDir) create() error {
	if err := os.MkdirAll(g.dir, 0o700); err != nil {
		return err
	}
	for _, name := range []string{"objects", "refs", "packed-refs", "reftable", "logs", "worktrees", "info", "shallow"} {
		err := os.Symlink(filepath.Join(g.common, name), filepath.Join(g.dir, name))
		if err != nil && !os.IsExist(err) {
			return err
		}
	}
	return renameio.WriteFile(filepath.Join(g.dir, "config"), g.config, 0o600, renameio.WithTempDir(g.dir))
}
