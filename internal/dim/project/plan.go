package project

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// An Action is what applying a Spec would do.
type Action string

const (
	Create    Action = "create"
	Retry     Action = "retry"
	Update    Action = "update"
	Unchanged Action = "unchanged"
	Conflict  Action = "conflict"
)

// A Step is one line of a plan.
type Step struct {
	Alias  string `json:"alias"`
	Action Action `json:"action"`
	Detail string `json:"detail,omitempty"`
	Spec   Spec   `json:"-"`
}

// Plan compares a spec with what the project has.
func (p Project) Plan(spec Spec) Step {
	step := func(action Action, format string, args ...any) Step {
		return Step{spec.Alias, action, fmt.Sprintf(format, args...), spec}
	}
	repo := p.find(spec.Alias)
	if repo == nil {
		if spec.Root && p.RootAlias != "" {
			return step(Conflict, "the root is already %s", p.RootAlias)
		}
		return step(Create, "%s", cmp.Or(spec.URL, "empty"))
	}
	origin := repo.Origin()
	switch {
	case origin.URL != spec.URL:
		return step(Conflict, "its origin is %s, not %s", cmp.Or(origin.URL, "none"), cmp.Or(spec.URL, "none"))
	case origin.Mapping.Prefix != spec.Mapping.Prefix || origin.Mapping.Fallback != spec.Mapping.Fallback:
		return step(Conflict, "its refPrefix or fallback differs")
	case spec.Root != (p.RootAlias == spec.Alias):
		return step(Conflict, "its root role differs")
	case repo.Phase != Ready:
		return step(Retry, "%s", spec.URL)
	case spec.Root && spec.Ref != "" && spec.Ref != repo.DefaultRef:
		return step(Conflict, "its ref is %s, not %s", repo.DefaultRef, spec.Ref)
	case DescribeProtect(repo.Protect()) != DescribeProtect(spec.Protect):
		return step(Update, "protect: %s -> %s", DescribeProtect(repo.Protect()), DescribeProtect(spec.Protect))
	case !slices.Equal(origin.Mapping.Excluded, spec.Mapping.Excluded):
		return step(Update, "prefixes left to siblings: %v -> %v", origin.Mapping.Excluded, spec.Mapping.Excluded)
	}
	return step(Unchanged, "")
}

// DescribeProtect spells a protect setting, the same for any order.
func DescribeProtect(patterns []string) string {
	if patterns == nil {
		return "unset"
	}
	return "[" + strings.Join(slices.Sorted(slices.Values(patterns)), ", ") + "]"
}
