package doctor

import (
	"context"
	"slices"
	"sync"

	"paddock/internal/box/recipe"
	"paddock/internal/driver"
	"paddock/internal/driver/targets"
)

// recipeChecks has one check for each built-in target that the recipes use and
// that depends on another program.
func recipeChecks(recipes *recipe.Registry) (checks []Check) {
	for _, entry := range recipes.All() {
		target, _ := targets.BuiltIn(targets.RecordedName(entry.Target))
		diagnoser, can := target.(driver.Diagnoser)
		if !can {
			continue
		}
		name := "target " + target.Name()
		if !slices.ContainsFunc(checks, func(c Check) bool { return c.Name == name }) {
			checks = append(checks, Check{name, diagnoser.Diagnose})
		}
	}
	return checks
}

// serverChecks has one check for each listed server. The first to run tries them
// all side by side, so that several dead servers cost one wait.
func serverChecks(registry *targets.Registry) (checks []Check) {
	listed, invalid, err := registry.Servers.All()
	for _, fault := range append(invalid, err) {
		if fault != nil {
			checks = append(checks, Check{"servers", func(context.Context) (string, error) { return "", fault }})
		}
	}
	details, failures := make([]string, len(listed)), make([]error, len(listed))
	var once sync.Once
	tryAll := func(ctx context.Context) {
		var group sync.WaitGroup
		for i, server := range listed {
			group.Go(func() { details[i], failures[i] = diagnoseServer(ctx, registry, server.Name) })
		}
		group.Wait()
	}
	for i, server := range listed {
		checks = append(checks, Check{"target " + server.Name, func(ctx context.Context) (string, error) {
			once.Do(func() { tryAll(ctx) })
			return details[i], failures[i]
		}})
	}
	return checks
}

func diagnoseServer(ctx context.Context, registry *targets.Registry, name string) (string, error) {
	target, err := registry.ForNewBox(name)
	if err != nil {
		return "", err
	}
	return target.(driver.Diagnoser).Diagnose(ctx)
}

// Backend checks what dim's workspaces would run on.
func Backend(name, stateDir string) Check {
	target, _ := targets.BuiltIn(targets.RecordedName(name))
	if diagnoser, can := target.(driver.Diagnoser); can {
		return Check{"backend " + name, diagnoser.Diagnose}
	}
	return Check{"backend " + name, (&trial{target: target, stateDir: stateDir}).boot}
}
