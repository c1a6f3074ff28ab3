package ci

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"paddock/internal/dim/project"
	"paddock/internal/driver/targets"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/program"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// Stopped is the phase of a runner whose runs wait in the queue.
const Stopped project.Phase = "stopped"

// A Runner carries out one project's runs, one at a time.
type Runner struct {
	Version state.Version `json:"schemaVersion"`
	Project string        `json:"projectName"`
	project.Status
	Runtime string   `json:"runtime"`
	Labels  []string `json:"labels"`
	// Resources are the limits in force.
	Resources cgroup.Spelled `json:"resources"`
	// Override is what flags have set, which a later enable keeps.
	Override cgroup.Limits `json:"override"`
	Inherits bool          `json:"inheritsResources"`
	// Unenforced says why built-in limits are missing from Resources.
	Unenforced string `json:"limitsNotInForce,omitempty"`
	// Image is DIM_WORKSPACE_IMAGE, as enable or restart saw it.
	Image string `json:"image,omitempty"`
	// SearchPath is the PATH of the shell image, as enable or restart saw it.
	SearchPath string `json:"searchPath,omitempty"`
}

// Settings start a runner. The defaults are the caller's, not the controller's.
type Settings struct {
	Project    string        `json:"project"`
	Flags      cgroup.Limits `json:"flags"`
	Defaults   cgroup.Limits `json:"defaults"`
	Image      string        `json:"image"`
	SearchPath string        `json:"searchPath"`
	Restart    bool          `json:"restart"` // the runner must exist
}

func (s *Service) Runner(name string) (Runner, error) {
	if err := project.CheckName("project name", name); err != nil {
		return Runner{}, err
	}
	r, err := state.ReadJSON[Runner](s.projects.RunnerPath(name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = refusal.NotFound("project %s has no CI runner: `dim ci runner enable %[1]s` gives it one", name)
	case errors.Is(err, state.ErrDamaged):
		err = fmt.Errorf("%w; `dim ci runner enable %s` replaces it", err, name)
	}
	return r, err
}

// Runners lists all. One whose record is damaged is in phase error.
func (s *Service) Runners() ([]Runner, error) {
	names, err := project.RecordNames(filepath.Dir(s.projects.RunnerPath("")), ".json")
	var runners []Runner
	for _, name := range names {
		r, err := s.Runner(name)
		if err != nil {
			r = Runner{Project: name, Status: project.Status{Phase: project.Failed, Error: err.Error()}}
		}
		runners = append(runners, r)
	}
	return runners, err
}

// Enable starts a runner, or starts it again. A run in progress starts over.
func (s *Service) Enable(settings Settings) (Runner, error) {
	s.admin.Lock()
	defer s.admin.Unlock()
	p, err := s.projects.Get(settings.Project)
	if err != nil {
		return Runner{}, err
	}
	if p.RootAlias == "" {
		return Runner{}, refusal.New("a runner needs a root repository: add one with `dim repo add %s ALIAS --root`", p.Name)
	}
	r, err := s.Runner(p.Name)
	if err != nil && !errors.Is(err, state.ErrDamaged) && (settings.Restart || !project.IsMissing(err)) {
		return r, err
	}
	if err := program.CheckHelper(); err != nil {
		return r, refusal.Wrap(err)
	}
	r.Project, r.Runtime, r.Labels, r.Image = p.Name, targets.Local().Name(), []string{"dim", "ubuntu-*"}, settings.Image
	r.SearchPath, r.Override = settings.SearchPath, settings.Flags.Or(r.Override)
	chosen := r.Override.Or(settings.Defaults)
	if err := cgroup.Check(chosen); err != nil {
		return r, refusal.Wrap(err)
	}
	r.Resources, r.Inherits, r.Unenforced = chosen.Or(cgroup.Enforceable(builtinLimits())).Spell(), r.Override.IsZero(), ""
	if err := cgroup.Check(builtinLimits()); err != nil {
		r.Unenforced = err.Error()
	}
	err = s.setPhase(&r, project.Ready)
	return r, err
}

// Stop leaves a runner's runs in the queue until it is restarted.
func (s *Service) Stop(name string) (Runner, error) {
	s.admin.Lock()
	defer s.admin.Unlock()
	r, err := s.Runner(name)
	if err != nil {
		return r, err
	}
	err = s.setPhase(&r, Stopped)
	return r, err
}

func (s *Service) setPhase(r *Runner, phase project.Phase) error {
	r.SetPhase(phase, "")
	if err := state.WriteJSON(s.projects.RunnerPath(r.Project), *r); err != nil {
		return err
	}
	q := s.queue(r.Project)
	q.stop()
	q.logf("the runner is %s", phase)
	if phase == project.Ready {
		q.start(*r)
	}
	return s.projects.Log(r.Project, project.Event{Kind: "ci", Detail: "runner " + string(phase)})
}

// Disable deletes a runner with its runs and logs. The secrets stay.
func (s *Service) Disable(name string) error {
	s.admin.Lock()
	defer s.admin.Unlock()
	if _, err := s.Runner(name); err != nil && !errors.Is(err, state.ErrDamaged) {
		return err
	}
	q := s.queue(name)
	q.stop()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.runs, q.last = nil, 0
	q.wakeReaders()
	q.removeLeftoverBoxes()
	if err := state.Remove(q.dir); err != nil {
		return err
	}
	if err := state.Remove(s.projects.RunnerPath(name)); err != nil {
		return err
	}
	return s.projects.Log(name, project.Event{Kind: "ci", Detail: "runner disabled"})
}
