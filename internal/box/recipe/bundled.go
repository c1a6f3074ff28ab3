package recipe

import "paddock/internal/driver"

func bundled() []Entry {
	shellOver := func(source Source, description string) Recipe {
		source.Path = DefaultWorkdir
		return Recipe{Description: description, Image: &Image{Name: driver.ShellImage}, Command: []string{"sh"}, Sources: []Source{source}}
	}
	return []Entry{
		{Name: "sh", Recipe: shellOver(Source{Mount: "."}, "a shell in a box over this directory, live")},
		{Name: "wt", Recipe: Recipe{Description: "a new Git worktree, with no box", Sources: []Source{{Worktree: "."}}}},
		{Name: "wtbox", Recipe: shellOver(Source{Worktree: "."}, "a shell in a box over a new Git worktree")},
		{Name: "scratch", Recipe: Recipe{Description: "a copy of this directory, with no box", Sources: []Source{{Copy: "."}}}},
		{Name: "scratchbox", Recipe: shellOver(Source{Copy: "."}, "a shell in a box over a copy of this directory")},
	}
}
