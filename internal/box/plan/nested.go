package plan

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/recipe"
	"paddock/internal/driver"
	"paddock/internal/sys/userns"
)

// nestingNeeded is the least that the plan's target must be able to nest.
func (p *Plan) nestingNeeded() driver.NestedEngine {
	if p.Recipe.Nested == recipe.AnyEngine {
		return driver.NoEngine
	}
	return driver.NestedEngine(p.Recipe.Nested)
}

// addNesting picks the engine, now that the image is known.
func (p *Plan) addNesting(ctx context.Context, spec *driver.Spec, note func(message string)) error {
	switch {
	case p.Recipe.Nested == recipe.AnyEngine:
		spec.Nested = anyEngine(spec.Image, note)
	case p.Recipe.Nested != "":
		spec.Nested = driver.NestedEngine(p.Recipe.Nested)
		if firstEngineIn(spec.Image, spec.Nested) == driver.NoEngine {
			return p.Wrap(fmt.Errorf("nested: %s needs %s in the image: install it there", p.Recipe.Nested, spec.Nested.Program()))
		}
	case p.Options.NestIfAble:
		engine := firstEngineIn(spec.Image, driver.Docker, driver.Podman)
		if engine.IsEngine() && p.Target.Check(ctx, driver.Needs{Nested: engine, Dir: spec.Dir}) == nil {
			spec.Nested = engine
		}
	default:
		return nil
	}
	if name := p.Options.NestedVariable; name != "" {
		client := driver.Docker
		if spec.Nested.IsEngine() {
			client = spec.Nested
		}
		spec.Env = append(spec.Env, name+"="+string(client))
	}
	return nil
}

// anyEngine is for nested: true, which gives sandboxes their namespaces with or without an engine.
func anyEngine(image driver.Image, note func(message string)) driver.NestedEngine {
	engine := firstEngineIn(image, driver.Docker, driver.Podman)
	// The rest of what an engine needs was checked with the plan.
	if engine.IsEngine() && !userns.HasRange() {
		note(fmt.Sprintf("sandboxes work in this box, but %s does not, because %v", engine, userns.ErrNoRange))
		return driver.NoEngine
	}
	return engine
}

// firstEngineIn returns the first of the choices that the image has, or NoEngine.
func firstEngineIn(image driver.Image, choices ...driver.NestedEngine) driver.NestedEngine {
	layers := image.Layers
	if image.Host {
		layers = []string{"/"}
	}
	for _, engine := range choices {
		if slices.ContainsFunc(layers, func(layer string) bool { return hasProgram(layer, engine.Program()) }) {
			return engine
		}
	}
	return driver.NoEngine
}

func hasProgram(layer, name string) bool {
	// Through a root, since a link among a layer's folders would lead to the host's programs.
	root, err := os.OpenRoot(layer)
	if err != nil {
		return false
	}
	defer root.Close()
	for dir := range strings.FieldsSeq("usr/local/sbin usr/local/bin usr/sbin usr/bin sbin bin") {
		if _, err := root.Lstat(filepath.Join(dir, name)); err == nil {
			return true
		}
	}
	return false
}
