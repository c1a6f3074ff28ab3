package ci

import (
	"encoding/json"
	"errors"
	"os"

	"paddock/internal/dim/workspace"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// builtinLimits apply where the machine can enforce them.
func builtinLimits() cgroup.Limits { return cgroup.Limits{CPUs: 4, Memory: 8 << 30, Pids: 2048} }

// Defaults are the limits of a runner that was given none.
type Defaults struct {
	Resources cgroup.Spelled `json:"resources"`
	Source    string         `json:"source"` // builtin, environment or configured
	// Chosen are those that are not built in.
	Chosen cgroup.Limits `json:"-"`
}

const defaultsKey = "ciRunnerDefaults"

// ReadDefaults looks at this process's configuration and environment.
func ReadDefaults() (d Defaults, err error) {
	for _, name := range []string{"DIM_CI_RUNNER_IMAGE", "DIM_CI_RUNNER_RUNTIME"} {
		if os.Getenv(name) != "" {
			return d, refusal.New("%s is not supported: unset it; runs use a native box on the project's workspace image", name)
		}
	}
	if d.Chosen, err = cgroup.LimitsFromEnv("DIM_CI_RUNNER"); err != nil {
		return d, refusal.Wrap(err)
	}
	d.Source = "environment"
	if d.Chosen.IsZero() {
		d.Source = "builtin"
	}
	path, c, err := workspace.ReadConfig()
	if err == nil && c[defaultsKey] != nil {
		var written cgroup.Spelled
		err := json.Unmarshal(c[defaultsKey], &written)
		configured, invalid := written.Parse()
		if err = errors.Join(err, invalid); err != nil {
			return d, refusal.New("%s: %s holds cpus, memory and pidsLimit as strings: %w", path, defaultsKey, err)
		}
		d.Chosen, d.Source = configured.Or(d.Chosen), "configured"
	}
	d.Resources = d.Chosen.Or(builtinLimits()).Spell()
	return d, err
}

// WriteDefaults configures the defaults. No limits remove them.
func WriteDefaults(limits cgroup.Limits) error {
	path, c, err := workspace.ReadConfig()
	if err != nil {
		return err
	}
	delete(c, defaultsKey)
	if !limits.IsZero() {
		c[defaultsKey], _ = json.Marshal(limits.Spell())
	}
	return state.WriteJSON(path, c)
}
