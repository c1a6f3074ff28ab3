package recipe

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// maxExtends bounds the recipes below one.
const maxExtends = 32

// An extender lays the recipes of one file over those that they name. A name means a recipe of
// the same file, or else of a lower layer. So no project can slip a recipe under one of the user's.
type extender struct {
	lower    *Registry
	inFile   map[string]Entry
	resolved map[string]Entry
}

// extend returns the entries with what they inherit, in their order.
func (r *Registry) extend(entries []Entry) ([]Entry, error) {
	if !slices.ContainsFunc(entries, func(e Entry) bool { return e.Extends != "" }) {
		return entries, nil
	}
	x := extender{lower: r, inFile: map[string]Entry{}, resolved: map[string]Entry{}}
	for _, entry := range entries {
		x.inFile[entry.Name] = entry
	}
	extended := make([]Entry, len(entries))
	for i, entry := range entries {
		var err error
		if extended[i], err = x.resolve(entry, nil); err != nil {
			return nil, err
		}
	}
	return extended, nil
}

// resolve merges one entry. above has the names of those that wait for it.
func (x extender) resolve(entry Entry, above []string) (Entry, error) {
	if done, known := x.resolved[entry.Name]; known {
		return done, nil
	} else if entry.Extends == "" {
		return entry, nil
	}
	base, err := x.baseOf(entry, append(above, entry.Name))
	if err != nil {
		return entry, err
	}
	entry.Over = append([]Origin{{base.Name, base.Layer}}, base.Over...)
	if len(entry.Over) > maxExtends {
		return entry, valueOf(entry.written, "extends").Errorf("recipe %s has more than the limit of %d recipes below it", entry.Name, maxExtends)
	}
	entry.Own = base.Own
	if entry.Layer == Project && base.Layer != Project {
		entry.Own = &base.Recipe
	}
	entry.Recipe, err = merge(base.seenFrom(entry.Base), entry.Recipe, entry.written, "recipe "+entry.Name)
	x.resolved[entry.Name] = entry
	return entry, err
}

func (x extender) baseOf(entry Entry, chain []string) (Entry, error) {
	name, line := entry.Extends, valueOf(entry.written, "extends")
	base, inFile := x.inFile[name]
	switch {
	case inFile && name != entry.Name && slices.Contains(chain, name):
		circle := chain[slices.Index(chain, name):]
		return base, line.Errorf("these recipes extend each other in a circle: %s, %s", strings.Join(circle, ", "), name)
	case inFile && name != entry.Name:
		return x.resolve(base, chain)
	}
	base, err := x.lower.named(name)
	if err == nil {
		return base, nil
	} else if name == entry.Name {
		return base, line.Errorf("recipe %s extends itself, as no lower layer has a recipe of that name: name another", name)
	}
	known := slices.AppendSeq(x.lower.names(), maps.Keys(x.inFile))
	known = slices.DeleteFunc(known, func(other string) bool { return other == entry.Name })
	slices.Sort(known)
	return base, line.Errorf("recipe %s extends %q, which is no recipe of this file or a lower layer (known: %s)",
		entry.Name, name, strings.Join(slices.Compact(known), ", "))
}

// seenFrom returns the entry's recipe for use in one whose relative paths start from another folder.
func (e Entry) seenFrom(base string) Recipe {
	if e.Base == base {
		return e.Recipe
	}
	return e.withEachPath(func(own *string, _ ...*string) { *own = cmp.Or(*own, e.Base) })
}

// Standalone returns the recipe as its own file would have to write it: an inherited path
// that starts from another folder is made absolute.
func (e Entry) Standalone() Recipe {
	return e.withEachPath(func(base *string, paths ...*string) {
		for _, path := range paths {
			if *base != "" && *base != e.Base && *path != "" && !strings.ContainsAny((*path)[:1], "/~$") {
				*path = filepath.Join(*base, *path)
			}
		}
	})
}

// withEachPath returns a copy, after change has seen the Base and the host paths of each part that has some.
func (r Recipe) withEachPath(change func(base *string, paths ...*string)) Recipe {
	r.Sources, r.Sockets, r.Secrets = slices.Clone(r.Sources), slices.Clone(r.Sockets), maps.Clone(r.Secrets)
	for i := range r.Sources {
		s := &r.Sources[i]
		change(&s.Base, &s.Mount, &s.Mkmount, &s.Copy, &s.Worktree, &s.At)
	}
	for i := range r.Sockets {
		change(&r.Sockets[i].Base, &r.Sockets[i].Socket)
	}
	for name, s := range r.Secrets {
		change(&s.Base, &s.FromFile)
		r.Secrets[name] = s
	}
	if r.Image == nil {
		return r
	}
	image := *r.Image
	image.Secrets, r.Image = maps.Clone(image.Secrets), &image
	change(&image.Base, &image.Dockerfile, &image.Context, &image.Devcontainer)
	for id, s := range image.Secrets {
		change(&image.Base, &s.File)
		image.Secrets[id] = s
	}
	return r
}
