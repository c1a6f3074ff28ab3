package project

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"paddock/internal/dim/forge"
	"paddock/internal/git"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
	"paddock/internal/sys/yamlfile"
)

// A Login is how the person on the host reaches the Git host.
type Login struct {
	Origin   string `json:"origin"`
	Username string `json:"username"`
	Token    string `json:"token"`
}

// Apply makes repo use the login for the Git host, and for nothing else. The
// token stays out of the command line and out of the user's credential store.
func (l Login) Apply(repo git.Repo) git.Repo {
	const helper = `!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$DIM_LOGIN_USERNAME" "$DIM_LOGIN_TOKEN"; }; f`
	key := "credential." + l.Origin + ".helper="
	return repo.WithConfig(key, key+helper, "http."+l.Origin+".proxy=").WithEnv("DIM_LOGIN_USERNAME="+l.Username, "DIM_LOGIN_TOKEN="+l.Token)
}

// A Transfer moves commits between origins and the Git host. It runs in the
// user's own process, so that their credentials, agent and prompts apply.
type Transfer struct {
	login    Login
	progress io.Writer // may be nil
	scratch  *state.Scratch
	sources  map[string]*Source
}

// NewTransfer makes a scratch folder under the state root. Git's
// progress goes to progress, if set.
func NewTransfer(root string, login Login, progress io.Writer) (*Transfer, error) {
	scratch, err := state.NewScratch(filepath.Join(root, "transfers"))
	if err != nil {
		return nil, err
	}
	return &Transfer{login: login, progress: progress, scratch: scratch, sources: map[string]*Source{}}, nil
}

// Close removes the scratch folder.
func (t *Transfer) Close() { t.scratch.Close() }

// run runs a Git command that may take long, and shows its progress if that is wanted.
func (t *Transfer) run(ctx context.Context, repo git.Repo, verb string, args ...string) error {
	if t.progress == nil {
		_, err := repo.Run(ctx, append([]string{verb, "--quiet"}, args...)...)
		return err
	}
	cmd := repo.Command(ctx, append([]string{verb, "--quiet", "--progress"}, args...)...)
	var stderr strings.Builder
	cmd.Stderr = io.MultiWriter(t.progress, &stderr)
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &git.Error{Verb: verb, Status: exit.ExitCode(), Stderr: stderr.String(), Shown: true}
	}
	return err
}

// A Source is a scratch copy of an origin.
type Source struct {
	url  string
	repo git.Repo
	refs map[string]string
	head string // the origin's default branch, if it has one
}

// Open copies an origin, once however many repositories share it. Objects that
// the repository at reference already has are not downloaded.
func (t *Transfer) Open(ctx context.Context, url string, allRefs bool, reference string) (*Source, error) {
	key := strconv.FormatBool(allRefs) + url
	if source := t.sources[key]; source != nil {
		return source, nil
	}
	dir, err := os.MkdirTemp(t.scratch.Dir, "")
	if err != nil {
		return nil, err
	}
	transport, err := git.Transport(ctx, dir+".config")
	if err != nil {
		return nil, err
	}
	args := []string{"--bare", "--shared", "--template="}
	if allRefs {
		args[0] = "--mirror"
	}
	if reference != "" {
		args = append(args, "--reference", reference)
	}
	if err := t.run(ctx, transport, "clone", append(args, "--", url, dir)...); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", url, err)
	}
	source := &Source{url: url, repo: t.login.Apply(transport.WithEnv("GIT_DIR=" + dir))}
	source.repo.Dir = dir
	if source.refs, err = source.repo.Refs(ctx); err != nil {
		return nil, err
	}
	source.head, _ = source.repo.Run(ctx, "symbolic-ref", "--quiet", "HEAD")
	t.sources[key] = source
	return source, nil
}

// Manifest reads the manifest on a branch of the origin, by default its HEAD,
// and checks that its root is this origin and that branch.
func (s *Source) Manifest(ctx context.Context, ref string) (Manifest, error) {
	at := ref
	if ref == "" {
		at = "HEAD"
	} else if s.refs[ref] == "" {
		return nil, refusal.New("%s has no branch %s", s.url, forge.Short(ref))
	}
	manifest, err := ManifestAt(ctx, s.repo, at)
	if IsMissing(err) {
		return nil, refusal.New("%s: %w; commit one, or name the root yourself with --root ALIAS --protect BRANCH", s.url, err)
	}
	if err != nil {
		return nil, err
	}
	root, err := manifest.Root()
	if err != nil {
		return nil, err
	}
	if root.URL != s.url {
		return nil, refusal.New("%s gives the root's url as %q, not %q: use the same in both", ManifestPath, root.URL, s.url)
	}
	if ref == "" {
		return manifest, nil
	}
	managed, ok := root.Mapping.Managed(ref)
	if !ok || root.Ref != "" && root.Ref != managed {
		return nil, refusal.New("--ref %s conflicts with the root's ref or refPrefix in %s", forge.Short(ref), ManifestPath)
	}
	manifest[0].Ref = managed
	return manifest, nil
}

// ManifestAt reads the manifest of one commit.
func ManifestAt(ctx context.Context, repo git.Repo, revision string) (Manifest, error) {
	text := capped.Head{Limit: yamlfile.MaxBytes + 1}
	err := repo.Stream(ctx, nil, &text, "cat-file", "blob", revision+":"+ManifestPath)
	if errors.As(err, new(*git.Error)) {
		return nil, refusal.NotFound("there is no %s at %s", ManifestPath, forge.Short(revision))
	} else if err != nil {
		return nil, err
	}
	return ParseManifest(text.Data)
}

// Identity returns the host's Git name and email. Either may be empty.
func Identity(ctx context.Context) (name, email string) {
	outside := git.User("/")
	name, _ = outside.Run(ctx, "config", "user.name")
	email, _ = outside.Run(ctx, "config", "user.email")
	return name, email
}
