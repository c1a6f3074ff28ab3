package interpreter

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/nektos/act/pkg/model"
	"gopkg.in/yaml.v3"

	"paddock/internal/dim/ci/workflow"
	"paddock/internal/dim/forge"
	"paddock/internal/git"
)

const (
	checkoutAction = "actions/checkout"
	// targetAction is a made-up repository that means the review's target. The ref
	// that goes with it is the action's path.
	targetAction = "_target/local"
	actionsHost  = "https://github.com/"
)

// actions is act's ActionCache: it finds what `uses` names.
type actions struct {
	*interpreter
	store git.Repo // fetched actions, and a view of the project's objects
}

// pinned turns a local action of a review's run into one from the target.
func (a *actions) pinned(uses string) string {
	if a.Event != workflow.PullRequest || !strings.HasPrefix(uses, "./") {
		return uses
	}
	return path.Join(targetAction, path.Join("/", uses)) + "@" + path.Clean(uses)
}

func (a *actions) pin(step model.Step) *model.Step {
	if step.Uses != "" {
		step.Name, step.Uses = cmp.Or(step.Name, step.Uses), a.pinned(step.Uses)
	}
	return &step
}

// needsImage replaces an action that act would run through Docker.
const needsImage = `runs:
  using: composite
  steps:
    - {name: An action cannot run in an image, shell: sh, run: "echo '` + useDocker + `'; exit 1"}
`

func isDefinition(name string) bool {
	return path.Base(name) == "action.yml" || path.Base(name) == "action.yaml"
}

// adapt rewrites an action's definition: its own local actions are pinned, and
// one that needs an image is made to fail.
func (a *actions) adapt(definition []byte) []byte {
	var document yaml.Node
	if err := yaml.Unmarshal(definition, &document); err != nil || len(document.Content) == 0 {
		return definition // act reports it
	}
	runs := child(document.Content[0], "runs")
	if using := child(runs, "using"); using != nil && strings.EqualFold(using.Value, model.ActionRunsUsingDocker) {
		return []byte(needsImage)
	}
	for _, step := range items(child(runs, "steps")) {
		if uses := child(step, "uses"); uses != nil {
			uses.Value = a.pinned(uses.Value)
			if strings.HasPrefix(uses.Value, "docker://") {
				return []byte(needsImage)
			}
		}
	}
	adapted, _ := yaml.Marshal(&document)
	return adapted
}

func (a *actions) open() error {
	if a.store.Dir != "" {
		return nil
	}
	dir := path.Join(a.Scratch, "actions.git")
	a.store = bare(dir)
	a.store.Dir = a.Scratch
	return initWithAlternate(dir, a.repository(a.Alias), map[string]string{"info/attributes": "* -export-ignore -export-subst\n"})
}

// Fetch implements runner.ActionCache. It returns a tree, and after a colon the
// part of it that is copied for the action.
func (a *actions) Fetch(ctx context.Context, name, _, ref, _ string) (string, error) {
	if strings.EqualFold(name, checkoutAction) {
		return checkoutAction, nil
	}
	if err := a.open(); err != nil {
		return "", err
	}
	if name == targetAction {
		if _, err := a.store.Run(ctx, "cat-file", "-e", a.Target+":"+strings.TrimPrefix(path.Join("/", ref), "/")); err != nil {
			return "", fmt.Errorf("a review's local actions come from its target, and %s has no ./%s", a.Into, ref)
		}
		top, _, _ := strings.Cut(ref, "/")
		if !slices.Contains(a.Reads, top) {
			a.Reads = append(a.Reads, top)
		}
		return a.Target + "^{tree}:" + top, nil
	}
	url := actionsHost + name
	if alias, ours := strings.CutPrefix(name, forge.Namespace(a.Project)+"/"); ours {
		url = a.repository(alias)
	}
	if _, err := a.store.Run(ctx, "fetch", "--quiet", "--no-tags", "--depth=1", "--", url, ref); err != nil {
		return "", err
	}
	tree, err := a.store.Run(ctx, "rev-parse", "FETCH_HEAD^{tree}")
	return tree + ":.", err
}

// GetTarArchive implements runner.ActionCache, for one file or else all.
func (a *actions) GetTarArchive(ctx context.Context, _, fetched, name string) (io.ReadCloser, error) {
	if fetched == checkoutAction {
		return archiveOf("action.yml", []byte(checkoutDefinition))
	}
	tree, part, _ := strings.Cut(fetched, ":")
	if name == "" {
		archive, err := os.CreateTemp(a.Scratch, "action-")
		if err != nil {
			return nil, err
		}
		defer os.Remove(archive.Name())
		_, err = a.store.Run(ctx, "archive", "--format=tar", "--output="+archive.Name(), tree, "--", ":(literal)"+part)
		return archive, err
	}
	text, err := a.store.Blob(ctx, tree+":"+name)
	if err != nil {
		return nil, fs.ErrNotExist
	}
	if isDefinition(name) {
		text = a.adapt(text)
	}
	return archiveOf(name, text)
}

func archiveOf(name string, text []byte) (io.ReadCloser, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}); err != nil {
		return nil, err
	}
	_, _ = w.Write(text) // Close reports a failure
	return io.NopCloser(&archive), w.Close()
}
