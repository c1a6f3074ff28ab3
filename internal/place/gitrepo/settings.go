package gitrepo

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/git"
	"paddock/internal/place/access"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// settingsFormat changes when a cache must hold other settings.
const settingsFormat = "3"

// Settings are the part of a repository's configuration that we act on. They
// are cached until one of the files behind them changes.
type Settings struct {
	Key      string        `json:"key"`
	Files    []string      `json:"files"`
	OnBranch bool          `json:"onBranch"` // an include depends on HEAD
	Values   []git.Setting `json:"values"`

	// commonDirs is the folder that git.Guarded needs.
	commonDirs string
	// Scratch takes the new objects in place of the repository, if it is set.
	Scratch string `json:"-"`
}

// Get returns the last value of a key, as Git would use it.
func (s Settings) Get(key string) string {
	for _, v := range slices.Backward(s.Values) {
		if v.Key == key {
			return v.Value
		}
	}
	return ""
}

// IsOn reports whether a key has one of Git's spellings of true.
func (s Settings) IsOn(key string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(s.Get(key)))
}

// HashSize is the length of an object ID in bytes.
func (s Settings) HashSize() int {
	if s.Get("extensions.objectformat") == "sha256" {
		return 32
	}
	return 20
}

// HasReftable reports whether the refs are in a table, which only Git can read.
func (s Settings) HasReftable() bool { return s.Get("extensions.refstorage") == "reftable" }

// ExcludesFile is the user's own list of files to ignore everywhere.
func (s Settings) ExcludesFile() string {
	return ExpandHome(cmp.Or(s.Get("core.excludesfile"), git.DefaultFile("ignore")))
}

// ExpandHome resolves a leading ~/ as Git does in a setting.
func ExpandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	return path
}

// key stands for what decides the settings, besides their files.
func (s Settings) key(l Location) string {
	key := settingsFormat
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "GIT_CONFIG") || strings.HasPrefix(variable, "XDG_CONFIG_HOME=") {
			key += variable
		}
	}
	if s.OnBranch {
		key += filetree.ReadText(filepath.Join(l.GitDir, "HEAD"))
	}
	return state.ShortHash(key)
}

func (s Store) settingsOf(ctx context.Context, l Location) (Settings, error) {
	own, owner := filepath.Join(l.GitDir, "config.worktree"), l.Common
	if filetree.Exists(own) {
		owner = l.GitDir
	}
	cache, commonDirs := s.CachePath(owner, "settings"), filepath.Join(s.Dir, "stand-ins")
	cached, holds := filestamp.Load(cache, "/", func(cached Settings) bool { return cached.Key == cached.key(l) })
	if holds {
		cached.commonDirs = commonDirs
		return cached, nil
	}
	// A repository that is new to us, or has changed, may be a box's doing.
	if box := access.WriterOf(s.Dir, l.GitDir, l.Common); box != "" {
		return Settings{}, fmt.Errorf("the box %s can write %s, so Git must not run there: stop the box first, with dabs rm %[1]s --keep", box, l.GitDir)
	}
	// Naming the Git directory, as we do, skips Git's own check of its owner.
	if stat := new(unix.Stat_t); unix.Stat(l.Common, stat) == nil && int(stat.Uid) != os.Geteuid() {
		if _, err := git.User(l.Tree).Run(ctx, "rev-parse", "--git-dir"); err != nil {
			return Settings{}, err
		}
	}
	fresh := Settings{commonDirs: commonDirs, Files: []string{
		"/etc/gitconfig", ExpandHome("~/.gitconfig"), git.DefaultFile("config"), filepath.Join(l.Common, "config"),
	}}
	inputs, standard := filestamp.Begin(), len(fresh.Files)
	// These are added first, so that it shows if one is deleted while Git reads it.
	for _, file := range fresh.Files {
		inputs.AddTarget(file)
	}
	listed, err := git.User(l.Common).WithEnv("GIT_DIR=" + l.GitDir).Settings(ctx)
	if err != nil {
		return Settings{}, err
	}
	for _, found := range listed {
		fresh.learn(l, found)
	}
	for _, file := range fresh.Files[standard:] {
		inputs.AddTarget(file)
	}
	fresh.Key = fresh.key(l)
	_ = filestamp.Save(cache, fresh, inputs)
	return fresh, nil
}

func (s *Settings) learn(l Location, found git.ListedSetting) {
	watch := func(path string) {
		if !slices.Contains(s.Files, path) {
			s.Files = append(s.Files, path)
		}
	}
	v, file, inFile := found.Setting, state.PathFrom(l.Common, found.File), found.File != ""
	if inFile {
		watch(file)
	}
	switch shape := v.Shape(); {
	case shape == "include.path", shape == "includeif.*.path":
		watch(state.PathFrom(filepath.Dir(file), ExpandHome(v.Value)))
		s.OnBranch = s.OnBranch || strings.HasPrefix(v.Key, "includeif.onbranch:")
	case git.NamesProgram(v) && !Harmless(v) && inFile && l.InTree(file) != "":
		// A box may have written it, so it is made to fail.
		s.Values = append(s.Values, git.Setting{Key: v.Key, Value: git.FailingProgram})
	case strings.HasSuffix(shape, "url") && Harmless(v):
		s.Values = append(s.Values, git.Setting{Key: v.Key, Value: withoutCredentials(v.Value)})
	case Harmless(v), git.Applies(v), git.OneOf(shape, hostOnlyKeys), git.OneOf(shape, CommandKeys):
		s.Values = append(s.Values, v)
	}
}

// ConfigsInTree lists the files of the working tree that Git's config includes.
func (r Repo) ConfigsInTree() (paths []string) {
	const standardFiles = 4
	for _, file := range r.Settings.Files[min(standardFiles, len(r.Settings.Files)):] {
		if path := r.InTree(file); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

const (
	// sharedKeys hold no secret and name no program. A box gets these and no others.
	sharedKeys = "user.name user.email author.name author.email committer.name committer.email " +
		"core.autocrlf core.eol core.safecrlf core.filemode core.ignorecase core.symlinks core.precomposeunicode " +
		"core.sparsecheckout core.sparsecheckoutcone extensions.objectformat init.defaultbranch pull.rebase pull.ff " +
		"push.default push.autosetupremote merge.conflictstyle remote.*.url remote.*.pushurl remote.*.fetch " +
		"remote.*.promisor remote.*.partialclonefilter branch.*.remote branch.*.merge branch.*.rebase " +
		"submodule.active submodule.*.active submodule.*.url lfs.repositoryformatversion"
	hostOnlyKeys = "core.worktree core.hookspath commit.gpgsign hook.*.event lfs.storage"
	// CommandKeys name programs that the user's own Git runs, and we do not.
	CommandKeys = "hook.*.command core.fsmonitor core.pager core.editor diff.external diff.*.command diff.*.textconv"
)

// Harmless reports whether a setting is safe both to give to a box and to take from one.
func Harmless(v git.Setting) bool {
	shape := v.Shape()
	if scheme, _, _ := strings.Cut(v.Value, "::"); strings.HasSuffix(shape, "url") && scheme != v.Value && !strings.Contains(scheme, "[") {
		return false // names a program for Git to run
	}
	return git.OneOf(shape, sharedKeys) || slices.Contains(lfsFilter(), v)
}

func lfsFilter() []git.Setting {
	return []git.Setting{
		{Key: "filter.lfs.clean", Value: "git-lfs clean -- %f"}, {Key: "filter.lfs.smudge", Value: "git-lfs smudge -- %f"},
		{Key: "filter.lfs.process", Value: "git-lfs filter-process"}, {Key: "filter.lfs.required", Value: "true"},
	}
}

func withoutCredentials(address string) string {
	if !strings.Contains(address, "://") {
		return address
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	if parsed.User != nil && strings.Contains(parsed.Scheme, "ssh") {
		parsed.User = url.User(parsed.User.Username())
	} else {
		parsed.User = nil
	}
	parsed.RawQuery = ""
	return parsed.String()
}
