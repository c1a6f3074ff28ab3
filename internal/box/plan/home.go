package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"paddock/internal/box/recipe"
	"paddock/internal/driver"
)

// homeIn says what ~ means in a plan's box: what $HOME will be there. It is not
// certain for an image whose accounts only an engine or a cluster can read.
func (p *Plan) homeIn(image driver.BootImage) (home string, certain bool, err error) {
	home = cmp.Or(p.Recipe.Env["HOME"], driver.HomeIn(image.Config.Env, ""))
	if home != "" {
		return home, true, nil
	}
	home, err = image.HomeOf(p.user(image))
	return home, !image.OpaqueUsers, err
}

// expandHome fills in the ~ of the plan's box paths and PATH, which only the
// image can tell. It returns the recipe's variables as the box gets them.
func (p *Plan) expandHome(image driver.BootImage) ([]string, error) {
	env := map[string]string{}
	maps.Copy(env, p.Recipe.Env)
	paths := p.boxPaths()
	folders := strings.Split(env["PATH"], ":")
	inPaths := slices.ContainsFunc(paths, func(boxPath *string) bool { return recipe.InBoxHome(*boxPath) })
	if inPaths || slices.ContainsFunc(folders, startsAtHome) {
		home, certain, err := p.homeIn(image)
		if err != nil {
			return nil, err
		}
		if !path.IsAbs(home) {
			return nil, fmt.Errorf("~ cannot stand for HOME=%s, which is not an absolute path: change one of them", home)
		}
		if !certain {
			env["HOME"] = home
		}
		if err := p.fillInHome(home); err != nil {
			return nil, err
		}
		if _, set := env["PATH"]; set {
			env["PATH"] = withHome(folders, home)
		}
	}
	var variables []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		variables = append(variables, name+"="+env[name])
	}
	return variables, nil
}

// boxPaths are the working directory, and then where the plan mounts something.
func (p *Plan) boxPaths() []*string {
	paths := []*string{&p.Workdir}
	for i := range p.Sources {
		paths = append(paths, &p.Sources[i].BoxPath)
	}
	for i := range p.Sockets {
		paths = append(paths, &p.Sockets[i].BoxPath)
	}
	return paths
}

// fillInHome repeats the checks that a path with ~ has passed only by not being known.
func (p *Plan) fillInHome(home string) error {
	paths := p.boxPaths()
	for _, boxPath := range paths {
		if recipe.InBoxHome(*boxPath) {
			*boxPath = path.Join(home, (*boxPath)[1:])
		}
	}
	used := map[string]bool{}
	for _, target := range paths[1:] {
		if used[*target] {
			return fmt.Errorf("the box path %s is used twice, since ~ is %s: choose another", *target, home)
		}
		used[*target] = true
		if err := checkMountPoint(*target); err != nil {
			return fmt.Errorf("box path %s: %w", *target, err)
		}
	}
	return p.checkOverlaps()
}

// cutHome returns what follows the home in a folder of a recipe's PATH.
func cutHome(folder string) (rest string, found bool) {
	first, rest, _ := strings.Cut(folder, "/")
	return rest, first == "~" || first == "$HOME" || first == "${HOME}"
}

func startsAtHome(folder string) bool {
	_, found := cutHome(folder)
	return found
}

func withHome(folders []string, home string) string {
	for i, folder := range folders {
		if rest, found := cutHome(folder); found {
			folders[i] = path.Join(home, rest)
		}
	}
	return strings.Join(folders, ":")
}
