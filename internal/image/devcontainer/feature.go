package devcontainer

import (
	"encoding/json"
	"fmt"
	"maps"
)

// A FeatureUse is one item of features, or of a Feature's dependsOn.
type FeatureUse struct {
	ID      string // as written
	Options map[string]string
}

// A Feature is what a devcontainer-feature.json says.
type Feature struct {
	// Defaults has every option. One without a default is empty.
	Defaults map[string]string
	// Env is its containerEnv in order, as NAME=value. The image's variables are yet to be filled in.
	Env           []string
	DependsOn     []FeatureUse
	InstallsAfter []string
	// LegacyIDs are the last parts of the names that it once had.
	LegacyIDs []string

	entry entry
}

// ReadFeature reads the devcontainer-feature.json of the Feature with that ID.
func ReadFeature(id string, text []byte) (*Feature, error) {
	top, err := parseObject(text)
	if err != nil {
		return nil, err
	}
	f := &Feature{Defaults: map[string]string{}, DependsOn: takeUses(top, "dependsOn")}
	f.InstallsAfter, f.LegacyIDs = top.list("installsAfter"), top.list("legacyIds")
	options := top.child("options")
	for _, name := range options.names {
		f.Defaults[name] = options.child(name).plain("default")
	}
	for _, v := range takeEnv(top, "containerEnv") {
		f.Env = append(f.Env, v.name+"="+v.value)
	}
	// A Feature has no say in the users, for instance.
	maps.DeleteFunc(top.keys, func(key string, _ json.RawMessage) bool { return !isFeatureKey(key) })
	f.entry = takeEntry(top, "the Feature "+id)
	f.entry.foreign = true
	return f, top.err()
}

// isFeatureKey knows what a Feature adds to the settings. Its containerEnv goes into the image instead.
func isFeatureKey(key string) bool {
	switch key {
	case onCreate, updateContent, postCreate, postStart, postAttach, entrypoint, "privileged", "capAdd", "securityOpt", "mounts":
		return true
	}
	return false
}

// takeUses reads an object of Features. A string in place of the options is the option version.
func takeUses(from *object, key string) (uses []FeatureUse) {
	written := from.child(key)
	for _, id := range written.names {
		use := FeatureUse{ID: id, Options: map[string]string{}}
		switch {
		case written.startsWith(id, 'f'): // false
			continue
		case written.startsWith(id, 't'): // true
		case written.startsWith(id, '"'):
			use.Options["version"] = written.text(id)
		default:
			for _, option := range written.variables(id) {
				if !option.unset {
					use.Options[option.name] = option.value
				}
			}
		}
		uses = append(uses, use)
	}
	if len(uses) > MostFeatures {
		from.fail(key, fmt.Sprintf("within the limit of %d Features", MostFeatures))
	}
	return uses
}

// MostFeatures is the most that one dev container may install.
const MostFeatures = 100

func (c *Container) takeFeatures(top *object) {
	c.Features, c.InstallOrder = takeUses(top, "features"), top.list("overrideFeatureInstallOrder")
	for _, use := range c.Features {
		for name, value := range use.Options {
			use.Options[name] = c.values.expand(value, nil)
		}
	}
}
