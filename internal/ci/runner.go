package ci

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"paddock/internal/cgroup"
	"paddock/internal/project"
	"paddock/internal/refusal"
	"paddock/internal/state"
)

// Stopped is the phase of a runner whose runs wait in the queue.
const Stopped project.Phase = "stopped"

// Resources are limits as they are typed. An empty one is left to the defaults.
type Resources struct {
	CPUs   string `json:"cpus"`
	Memory string `json:"memory"`
	Pids   string `json:"pidsLimit"`
}

func (r Resources) over(rest Resources) Resources {
	return Resources{cmp.Or(r.CPUs, rest.CPUs), cmp.Or(r.Memory, rest.Memory), cmp.Or(r.Pids, rest.Pids)}
}

// Limits reads resources that have all three values.
func (r Resources) Limits() (cgroup.Limits, error) {
	cpus, cpusErr := cgroup.ParseCPUs(r.CPUs)
	memory, memoryErr := cgroup.ParseMemory(r.Memory)
	pids, pidsErr := cgroup.ParsePids(r.Pids)
	return cgroup.Limits{CPUs: cpus, Memory: memory, Pids: pids}, refusal.Wrap(errors.Join(cpusErr, memoryErr, pidsErr))
}

// Defaults are the limits of a runner that was given none.
type Defaults struct {
	Resources Resources `json:"resources"`
	Source    string    `json:"source"` // builtin, environment or configured
}

const defaultsKey = "ciRunnerDefaults"

// A config keeps the keys that are not ours as they are.
type config map[string]json.RawMessage

func readConfig() (string, config, error) {
	path := os.Getenv("DIM_CONFIG_PATH")
	if path == "" {
		dir, err := os.UserConfigDir()
		if err != nil {
			return "", nil, err
		}
		path = filepath.Join(dir, "dim", "config.json")
	}
	c, err := state.ReadJSON[config](path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && c == nil {
		return path, config{"schemaVersion": json.RawMessage("1")}, nil
	}
	return path, c, err
}

// ReadDefaults looks at this process's configuration and environment.
func ReadDefaults() (Defaults, error) {
	d := Defaults{Resources{"4", "8g", "2048"}, "builtin"}
	if set := (Resources{os.Getenv("DIM_CI_RUNNER_CPUS"), os.Getenv("DIM_CI_RUNNER_MEMORY"), os.Getenv("DIM_CI_RUNNER_PIDS")}); set != (Resources{}) {
		d = Defaults{set.over(d.Resources), "environment"}
	}
	path, c, err := readConfig()
	if err != nil || c[defaultsKey] == nil {
		return d, err
	}
	var set Resources
	if err := json.Unmarshal(c[defaultsKey], &set); err != nil {
		return d, refusal.New("%s: %s holds cpus, memory and pidsLimit as strings: %w", path, defaultsKey, err)
	}
	return Defaults{set.over(d.Resources), "configured"}, nil
}

// WriteDefaults configures the defaults. Empty resources remove them.
func WriteDefaults(r Resources) error {
	path, c, err := readConfig()
	if err != nil {
		return err
	}
	delete(c, defaultsKey)
	if r != (Resources{}) {
		if _, err := r.Limits(); err != nil {
			return err
		}
		c[defaultsKey], _ = json.Marshal(r)
	}
	return state.WriteJSON(path, c)
}

// A Runner carries out one project's runs, one at a time.
type Runner struct {
	Version int    `json:"schemaVersion"`
	Project string `json:"projectName"`
	project.Status
	Runtime   string    `json:"runtime"`
	Labels    []string  `json:"labels"`
	Resources Resources `json:"resources"`
	// Override is what flags have set, which a later enable keeps.
	Override Resources `json:"override"`
	Inherits bool      `json:"inheritsResources"`
	// Unenforced says why the built-in limits are not in force.
	Unenforced string `json:"limitsNotInForce,omitempty"`
	// Image is DIM_WORKSPACE_IMAGE, as enable or restart saw it.
	Image string `json:"image,omitempty"`
}

// Settings start a runner. The defaults are the caller's, not the controller's.
type Settings struct {
	Project  string    `json:"project"`
	Flags    Resources `json:"flags"`
	Defaults Defaults  `json:"defaults"`
	Image    string    `json:"image"`
	Restart  bool      `json:"restart"` // the runner must exist
}

func (s *Service) runnerPath(name string) string { return s.projects.RunnerPath(name) }

// Runner returns a project's runner.
func (s *Service) Runner(name string) (Runner, error) {
	if err := project.CheckName("project name", name); err != nil {
		return Runner{}, err
	}
	r, err := state.ReadJSON[Runner](s.runnerPath(name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = refusal.NotFound("project %s has no CI runner: `dim ci runner enable %[1]s` gives it one", name)
	case err != nil:
		err = fmt.Errorf("%w; `dim ci runner enable %s` replaces it", err, name)
	case r.Version > recordVersion:
		err = fmt.Errorf("the runner of %s was saved by a newer dim: upgrade this one", name)
	}
	return r, err
}

// Runners lists all. One whose record is damaged is in phase error.
func (s *Service) Runners() ([]Runner, error) {
	files, err := os.ReadDir(filepath.Dir(s.runnerPath("")))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var runners []Runner
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), ".json"); ok {
			r, err := s.Runner(name)
			if err != nil {
				r = Runner{Project: name, Status: project.Status{Phase: project.Failed, Error: err.Error()}}
			}
			runners = append(runners, r)
		}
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
	r.Version, r.Project, r.Runtime, r.Labels, r.Image = recordVersion, p.Name, "native", []string{"dim", "ubuntu-*"}, settings.Image
	r.Override = settings.Flags.over(r.Override)
	r.Resources, r.Inherits, r.Unenforced = r.Override.over(settings.Defaults.Resources), r.Override == Resources{}, ""
	limits, err := r.Resources.Limits()
	if err != nil {
		return r, err
	}
	if err := cgroup.Check(limits); err != nil {
		if !r.Inherits || settings.Defaults.Source != "builtin" {
			return r, refusal.Wrap(err)
		}
		r.Unenforced = err.Error()
	}
	return r, s.enter(&r, project.Ready)
}

// Stop leaves a runner's runs in the queue until it is restarted.
func (s *Service) Stop(name string) (Runner, error) {
	s.admin.Lock()
	defer s.admin.Unlock()
	r, err := s.Runner(name)
	if err != nil {
		return r, err
	}
	return r, s.enter(&r, Stopped)
}

func (s *Service) enter(r *Runner, phase project.Phase) error {
	r.Phase, r.UpdatedAt = phase, time.Now().UTC()
	r.CreatedAt = cmp.Or(r.CreatedAt, r.UpdatedAt)
	if err := state.WriteJSON(s.runnerPath(r.Project), *r); err != nil {
		return err
	}
	q := s.queue(r.Project)
	q.halt()
	q.note("the runner is %s, with %s CPUs, %s of memory and %s processes", phase, r.Resources.CPUs, r.Resources.Memory, r.Resources.Pids)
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
	q.halt()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.runs, q.last = nil, 0
	q.announce()
	q.sweep()
	if err := os.RemoveAll(q.dir); err != nil {
		return err
	}
	return errors.Join(os.Remove(s.runnerPath(name)), s.projects.Log(name, project.Event{Kind: "ci", Detail: "runner disabled"}))
}
