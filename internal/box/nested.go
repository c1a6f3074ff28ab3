package box

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/recipe"
)

// checkNesting refuses a recipe's nested engine where none could run.
func (e *Engine) checkNesting(p *Plan) error {
	if p.Nested == "" {
		return nil
	}
	return e.canNest(p)
}

func (e *Engine) canNest(p *Plan) error {
	nesting, able := p.driver.(driver.Nesting)
	if !able {
		return fmt.Errorf("the target %s cannot run a nested engine: remove nested, or use the target local", p.target)
	}
	// Any folder on the state's filesystem will do, and the state may not exist yet.
	dir := e.Dir
	for _, err := os.Stat(dir); err != nil && dir != filepath.Dir(dir); _, err = os.Stat(dir) {
		dir = filepath.Dir(dir)
	}
	return nesting.CheckNesting(dir)
}

// addNesting picks the engine, now that the image is known.
func (e *Engine) addNesting(spec *driver.Spec, p *Plan) error {
	if p.Nested == "" && !p.Options.NestIfAble {
		return nil
	}
	choices := []driver.NestedEngine{driver.Docker, driver.Podman}
	if p.Nested != "" && p.Nested != recipe.AnyEngine {
		choices = []driver.NestedEngine{driver.NestedEngine(p.Nested)}
	}
	i := slices.IndexFunc(choices, func(engine driver.NestedEngine) bool { return hasProgram(spec.Image, engine.Program()) })
	switch {
	case i < 0 && p.Nested != "":
		var programs []string
		for _, engine := range choices {
			programs = append(programs, engine.Program())
		}
		return p.fault(p.Position, fmt.Errorf("nested needs %s in the image: install it there", strings.Join(programs, " or ")))
	case i >= 0 && (p.Nested != "" || e.canNest(p) == nil):
		spec.Nested = choices[i]
	}
	if name := p.Options.NestedVariable; name != "" {
		spec.Env = append(spec.Env, name+"="+string(cmp.Or(spec.Nested, driver.Docker)))
	}
	return nil
}

func hasProgram(image driver.Image, name string) bool {
	roots := image.Layers
	if image.Host {
		roots = []string{"/"}
	}
	for _, root := range roots {
		for dir := range strings.FieldsSeq("usr/local/sbin usr/local/bin usr/sbin usr/bin sbin bin") {
			// A link among a layer's folders would lead to the host's programs.
			if within, err := os.OpenRoot(root); err == nil {
				_, err = within.Lstat(filepath.Join(dir, name))
				if _ = within.Close(); err == nil {
					return true
				}
			}
		}
	}
	return false
}

// addNesting asks everyone, not only for a project's recipe. The kernel lets a
// process in another mount namespace rename a mount point, and so a covered .git.
func (g *grants) addNesting() {
	if g.plan.Nested == "" {
		return
	}
	g.addForeign("run a container engine, which opens more of the kernel to the box")
	for _, s := range g.plan.sources {
		if !s.ReadOnly && s.origin.Space == "" {
			g.add(fmt.Sprintf("use a nested engine, which can get round the guard on any .git in %s", describePath(s.origin)))
		}
	}
}
