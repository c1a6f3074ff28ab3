package settings

import (
	"path"
	"strings"
)

// Merge lays one tree over another, group by group. It may change both.
func Merge(base, over Tree) {
	for name, value := range over {
		group, isGroup := value.(Tree)
		if existing, wasGroup := base[name].(Tree); isGroup && wasGroup {
			Merge(existing, group)
		} else {
			base[name] = value
		}
	}
}

// Remove takes from a tree the settings that another names, whatever their
// values, and the groups that this leaves empty.
func Remove(tree, named Tree) {
	for name, value := range named {
		group, isGroup := value.(Tree)
		if existing, wasGroup := tree[name].(Tree); isGroup && wasGroup {
			Remove(existing, group)
			if len(existing) > 0 {
				continue
			}
		}
		delete(tree, name)
	}
}

// Pick returns a copy of the settings that a pattern such as profiles.*.model names.
func Pick(tree Tree, pattern string) Tree {
	first, rest, goesDeeper := strings.Cut(pattern, ".")
	picked := Tree{}
	for name, value := range tree {
		// In a name, a slash is a character like any other.
		if matches, _ := path.Match(first, strings.ReplaceAll(name, "/", " ")); !matches {
			continue
		}
		if !goesDeeper {
			picked[name] = rewriteValue(value, strings.Clone)
			continue
		}
		group, _ := value.(Tree)
		if inner := Pick(group, rest); len(inner) > 0 {
			picked[name] = inner
		}
	}
	return picked
}

// Drop removes each setting whose text is unwanted, and returns their paths. A
// list goes whole, since its items may only make sense together.
func Drop(tree Tree, unwanted func(name, text string) bool) (dropped []string) {
	for name, value := range tree {
		if group, isGroup := value.(Tree); isGroup {
			for _, inner := range Drop(group, unwanted) {
				dropped = append(dropped, name+"."+inner)
			}
		} else if holds(name, value, unwanted) {
			delete(tree, name)
			dropped = append(dropped, name)
		}
	}
	return dropped
}

func holds(name string, value any, unwanted func(name, text string) bool) bool {
	switch value := value.(type) {
	case string:
		return unwanted(name, value)
	case Tree:
		return len(Drop(value, unwanted)) > 0
	case []any:
		before := name
		for _, item := range value {
			// In a command's words, a value's name is the flag before it.
			if holds(name, item, unwanted) || isText(item) && holds(before, item, unwanted) {
				return true
			}
			before, _ = item.(string)
		}
	}
	return false
}

func isText(value any) bool {
	_, is := value.(string)
	return is
}

// Rewrite returns a tree in which every name and text has been changed.
func Rewrite(tree Tree, change func(string) string) Tree {
	rewritten := Tree{}
	for name, value := range tree {
		rewritten[change(name)] = rewriteValue(value, change)
	}
	return rewritten
}

func rewriteValue(value any, change func(string) string) any {
	switch value := value.(type) {
	case string:
		return change(value)
	case Tree:
		return Rewrite(value, change)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = rewriteValue(item, change)
		}
		return items
	}
	return value
}
