package box

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"paddock/internal/box/plan"
	"paddock/internal/box/warm"
	"paddock/internal/box/warm/infer"
	"paddock/internal/driver"
	"paddock/internal/image"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A setup is a plan's, as it would run on one commit.
type setup struct {
	WarmSource
	Progress image.Progress
	plan     *plan.Plan
	image    driver.BootImage
	key      warm.Key
	// inferredFrom has the files that the steps come from, if nobody wrote them.
	inferredFrom []string
}

// warmUp finds or makes a state. It gives nil if the commit calls for no steps.
// Finding one boots nothing, and runs Git only at the first sight of a commit.
func (l *Launcher) warmUp(ctx context.Context, p *plan.Plan, image driver.BootImage, source WarmSource) (*warm.State, error) {
	s := setup{WarmSource: source, Progress: l.images.Progress.OrSilent(), plan: p, image: image}
	if err := l.chooseSteps(ctx, &s); err != nil || len(s.key.Steps) == 0 {
		return nil, err
	}
	if err := checkKeeper(p); err != nil {
		return nil, p.Wrap(err)
	}
	s.key.Line = warm.Line{Project: s.Project, Recipe: p.Recipe.Name, File: p.Recipe.Position.File}
	s.key.Ground, s.key.Surroundings = p.Ground(image, s.BoxPath), p.Surroundings(image, s.others)
	if s.Base != "" && s.Commit != s.Base {
		// Any commit may start with what landed work has made for the same inputs.
		if found := s.Store.Find(l.requestFor(ctx, s)); found != nil {
			return found, nil
		}
		if err := l.keepApart(ctx, &s); err != nil {
			return nil, err
		}
	}
	return l.ensure(ctx, s)
}

// keepApart sees to it that nothing of a commit which has not landed reaches another commit's state.
func (l *Launcher) keepApart(ctx context.Context, s *setup) error {
	base := *s
	base.Commit = s.Base
	if err := l.chooseSteps(ctx, &base); err != nil {
		return err
	}
	if base.key.Inputs == s.key.Inputs {
		s.Commit = s.Base
	} else {
		s.key.PrivateTo = s.Commit
	}
	return nil
}

// chooseSteps fills in the part of a key that depends on the commit.
func (l *Launcher) chooseSteps(ctx context.Context, s *setup) error {
	written := s.plan.Recipe.Setup
	steps, patterns, withUsual := slices.Clone(s.plan.Creation), slices.Clone(s.plan.CreationInputs), true
	if written.HasCommand() {
		steps = append(steps, warm.Step{Argv: written.Run, Dir: s.Folder})
		patterns = append(patterns, warm.Below(s.Folder, written.Inputs)...)
		if len(written.Inputs) == 0 {
			patterns = append(patterns, warm.FilesNamedBy(written.Run, s.Folder)...)
		} else {
			withUsual = len(s.plan.Creation) > 0
		}
	}
	inputs, err := l.inputsAt(ctx, s.WarmSource, patterns, withUsual)
	if err != nil {
		return fmt.Errorf("list the files that the setup depends on: %w", err)
	}
	if len(steps) == 0 && s.infer {
		s.inferredFrom = warm.Paths(inputs)
		steps = stepsOf(infer.From(s.inferredFrom).Steps())
	}
	s.key.Steps, s.key.Inputs = steps, warm.Digest(inputs)
	return nil
}

func stepsOf(inferred []infer.Step) []warm.Step {
	steps := make([]warm.Step, len(inferred))
	for i, step := range inferred {
		steps[i] = warm.Step{Name: step.Name, Argv: step.Argv}
	}
	return steps
}

// knownInputs are those of the commit that was last asked about. A commit never changes, so they stay true.
type knownInputs struct {
	Commit string
	Files  []warm.File
}

// inputsAt lists the files of a source's commit that the patterns match, and perhaps the usual manifests.
func (l *Launcher) inputsAt(ctx context.Context, source WarmSource, patterns []string, withUsual bool) ([]warm.File, error) {
	if source.Commit == "" {
		return nil, nil
	}
	var isUsual func(string) bool
	question := fmt.Sprintf("%q %q %t", source.Project, patterns, source.Commit == cmp.Or(source.Base, source.Commit))
	if withUsual {
		isUsual, question = infer.IsInput, fmt.Sprint(question, infer.Inputs())
	}
	cache := l.git.CachePath(question, "inputs")
	if known, err := state.ReadJSON[knownInputs](cache); err == nil && known.Commit == source.Commit {
		return known.Files, nil
	}
	all, err := warm.ListFiles(ctx, source.Git, source.Commit)
	if err != nil {
		return nil, err
	}
	files := warm.Select(all, patterns, isUsual)
	if data, err := json.Marshal(knownInputs{source.Commit, files}); err == nil {
		_ = filestamp.WriteCache(cache, data)
	}
	return files, nil
}

// descends reports whether a commit is the source's own, or in the history of its base. Only a state
// of such a commit is used, so that nothing of a branch that was once checked out reaches another.
func (l *Launcher) descends(ctx context.Context, source WarmSource, from string) bool {
	base := cmp.Or(source.Base, source.Commit)
	if from == source.Commit || from == base {
		return true
	} else if from == "" || base == "" {
		return false
	}
	cache, known := l.git.CachePath(source.Project, "descent"), from+" "+base
	if filetree.ReadText(cache) == known {
		return true
	}
	// Git fails for a commit that was pruned.
	if isAncestor, err := source.Git.IsAncestor(ctx, from, base); err != nil || !isAncestor {
		return false
	}
	_ = filestamp.WriteCache(cache, []byte(known))
	return true
}

func (l *Launcher) requestFor(ctx context.Context, s setup) warm.Request {
	return warm.Request{
		Key: s.key, Commit: s.Commit, InferredFrom: s.inferredFrom, Fresh: s.Fresh, Since: time.Unix(0, s.plan.ReadAt),
		Accepts:  func(commit string) bool { return l.descends(ctx, s.WarmSource, commit) },
		HasLayer: func(layer string) bool { return hasLayer(ctx, s.plan, layer) },
		Make:     func(ctx context.Context, draft warm.Draft) error { return l.runSetup(ctx, s, draft) },
		Waiting: func() {
			sayPreparing(s.task, "waiting for the setup")
			// The attempts of one command wait for each other, and its setup is on the screen.
			if _, isOurs := l.settingUp.Load(s.key.String()); !isOurs {
				s.Progress.Note("waiting for the setup of " + s.plan.Recipe.Name + ", which another command is running")
			}
		},
	}
}

// ensure has the store find the state, or run the setup. Meanwhile dabs stop can end the wait of a task.
func (l *Launcher) ensure(ctx context.Context, s setup) (*warm.State, error) {
	ctx, endWatch := watchForStop(ctx, s.task)
	defer endWatch()
	defer sayPreparing(s.task, "")
	made, err := s.Store.Ensure(ctx, l.requestFor(ctx, s))
	if failure, isOwn := errors.AsType[*warm.Failure](err); isOwn {
		return nil, &SetupError{Failure: failure, Recipe: s.plan.Recipe.Name, Inferred: s.inferredFrom != nil && !s.isAskedFor, afresh: s.Afresh,
			isCreation: len(s.plan.Creation) > 0}
	} else if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return made, err
}
