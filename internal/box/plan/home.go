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

// expandHome fills in the ~ of the plan's box paths and PATH, which only the
// image can tell. It returns the recipe's variables as the box gets them.
func (p *Plan) expandHome(image driver.BootImage) (env map[string]string, err error) {
	env = map[string]string{}
	maps.Copy(env, p.Recipe.Env)
	atHome := slices.DeleteFunc(append(p.mountPoints(), &p.Workdir), func(boxPath *string) bool { return !recipe.InBoxHome(*boxPath) })
	folders := strings.Split(env["PATH"], ":")
	for i, folder := range folders {
		if startsAtHome(folder) {
			atHome = append(atHome, &folders[i])
		}
	}
	if len(atHome) == 0 {
		return env, nil
	}
	home, mustBeTold, err := p.home(image)
	if err != nil {
		return nil, err
	}
	if mustBeTold {
		env["HOME"] = home
	}
	for _, written := range atHome {
		_, rest, _ := strings.Cut(*written, "/")
		*written = path.Join(home, rest)
	}
	if _, set := env["PATH"]; set {
		env["PATH"] = strings.Join(folders, ":")
	}
	return env, p.checkMountPoints(home)
}

// home returns that of the box's user. A target that might choose another must be told it.
func (p *Plan) home(image driver.BootImage) (home string, mustBeTold bool, err error) {
	home = cmp.Or(p.Recipe.Env["HOME"], driver.HomeIn(image.Config.Env, ""))
	if home == "" {
		mustBeTold = image.OpaqueUsers
		home, err = image.HomeOf(p.user(image))
	}
	if err == nil && !path.IsAbs(home) {
		err = fmt.Errorf("~ cannot stand for HOME=%s, which is not an absolute path: change one of them", home)
	}
	return home, mustBeTold, err
}

// mountPoints are the paths of the box at which the plan mounts something.
func (p *Plan) mountPoints() (paths []*string) {
	for i := range p.Sources {
		paths = append(paths, &p.Sources[i].BoxPath)
	}
	for i := range p.Sockets {
		paths = append(paths, &p.Sockets[i].BoxPath)
	}
	return paths
}

// checkMountPoints repeats the checks on box paths, now that ~ is filled in.
func (p *Plan) checkMountPoints(home string) error {
	used := map[string]bool{}
	for _, target := range p.mountPoints() {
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

func startsAtHome(folder string) bool {
	first, _, _ := strings.Cut(folder, "/")
	return first == "~" || first == "$HOME" || first == "${HOME}"
}
