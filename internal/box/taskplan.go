package box

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/worktree"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// bindTask puts a task's place where the recipe has its own folder.
func (pl *Planner) bindTask(p *plan.Plan) error {
	if !p.HasBox() {
		return errors.New("it has no image, so there is no box for a task")
	}
	shown := taskSources(p)
	if len(shown) == 0 {
		return errors.New("it shows the box no source of this folder, so a task would have nothing to work on: " +
			"add `{worktree: ., path: /work}` to its sources, or use dabs recipe --detach")
	}
	kind, err := pl.taskPlace(p, *shown[0])
	if err != nil {
		return err
	}
	for i, s := range shown {
		s.Kind, s.Bound = kind, i > 0 || p.On != nil
		if s.At == "" {
			s.Destination = plan.DefaultDestination(s.PlaceKind())
		}
	}
	return nil
}

// taskSources are those that show the recipe's own folder or, failing that, a copy or worktree of another.
func taskSources(p *plan.Plan) (own []*plan.Source) {
	for i, s := range p.Sources {
		_, written, _ := s.Origin()
		if s.Host.Space == "" && (s.Host.Path == p.Recipe.Base || filepath.Clean(written) == ".") {
			own = append(own, &p.Sources[i])
		}
	}
	if i := slices.IndexFunc(p.Sources, plan.Source.IsPlace); len(own) == 0 && i >= 0 {
		return []*plan.Source{&p.Sources[i]}
	}
	return own
}

// taskPlace finds the place of a task that exists, and returns the kind of source that it or a new one is.
func (pl *Planner) taskPlace(p *plan.Plan, s plan.Source) (recipe.SourceKind, error) {
	task := p.Options.Task
	if p.Options.On != "" {
		place, err := pl.places.Find(p.Options.On)
		p.On = &place
		if place.Kind == node.Workdir {
			return recipe.Copy, err
		}
		return recipe.Worktree, err
	}
	if around := pl.places.worktreeAround(task.Dir); around != nil {
		return "", fmt.Errorf("this folder is the worktree %s: run this in %s, with --from %s to start from its commits",
			around.ID, around.Worktree.Repo, around.Worktree.Branch)
	}
	whyCopy, err := pl.reasonToCopy(s, task)
	switch {
	case err != nil || whyCopy == "":
		return recipe.Worktree, err
	case task.From != "" || task.Branch != "":
		return "", fmt.Errorf("--from and --branch are for a worktree, and this task gets a copy, as %s", whyCopy)
	}
	return recipe.Copy, nil
}

// reasonToCopy is empty if the source can be a worktree.
func (pl *Planner) reasonToCopy(s plan.Source, task *plan.Task) (string, error) {
	if s.Kind == recipe.Copy && len(s.Exclude) > 0 {
		return "a worktree cannot exclude files", nil
	}
	if _, inRepository := gitrepo.Root(s.Host.Path); !inRepository {
		return s.Host.Path + " is in no Git repository", nil
	}
	planned, err := worktree.Plan(context.Background(), pl.places.git, s.Host.Path)
	if errors.Is(err, worktree.ErrNoCommit) {
		return "the repository has no commit yet", nil
	}
	if err != nil || task.Branch != "" {
		return "", err
	}
	return "", planned.CheckBranchFree(context.Background(), worktree.BranchPrefix+task.Name)
}

// startInSubfolder has a command whose source was a folder inside the repository
// start there, since a worktree is of the whole repository.
func startInSubfolder(p *plan.Plan, place node.Node) {
	s := taskSources(p)[0]
	if place.Worktree == nil || !state.Within(s.Host.Path, place.Worktree.Repo) || !state.Within(p.Workdir, s.BoxPath) {
		return
	}
	if c := p.Image.Devcontainer; c != nil && c.WorkspaceFolder != "" && p.Workdir != s.BoxPath {
		return // that has chosen the subfolder
	}
	subfolder, _ := filepath.Rel(place.Worktree.Repo, s.Host.Path)
	below, _ := filepath.Rel(s.BoxPath, p.Workdir)
	if filetree.IsRealDir(filepath.Join(placePath(place), subfolder)) {
		p.Workdir = path.Join(s.BoxPath, subfolder, below)
	}
}

// RecipeOfTask returns a task's recipe as it is now, in the folder where the task
// was started. If that has it no more, the task keeps the one that it was made with.
func (pl *Planner) RecipeOfTask(place node.Node) (recipe.Entry, error) {
	registry, err := recipe.Load(pl.dir, place.Task.Dir)
	if err != nil {
		return recipe.Entry{}, err
	}
	entry, err := registry.FindForTask(place.Task.Recipe)
	unknown, isUnknown := errors.AsType[*recipe.UnknownError](err)
	isGone := errors.Is(err, fs.ErrNotExist) || (isUnknown && unknown.Name == place.Task.Recipe)
	if !isGone {
		return entry, err
	}
	project, missing := pl.nodes.Get(place.Parent)
	entry, recorded := recordedRecipe(place, project.Dir)
	if missing != nil || !recorded {
		return entry, err
	}
	pl.places.note(fmt.Sprintf("%s no longer has the recipe %s, so %s uses it as it was", place.Task.Dir, place.Task.Recipe, place.ID))
	return entry, nil
}
