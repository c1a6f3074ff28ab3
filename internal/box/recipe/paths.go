package recipe

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/sys/state"
)

// A HostPath is a path of a recipe, expanded.
type HostPath struct {
	// Space is "volume", "held" or "tmp" for a path inside a node's space: the
	// box's own, or with OfParent its place's.
	Space    string
	OfParent bool
	// Path is relative to the space, or else absolute and free of links.
	Path string
	// Variables are those of the host that went into it.
	Variables []string
}

func spaceVariable(name string) (space string, ofParent, ok bool) {
	owner, space, _ := strings.Cut(name, "_")
	if space == "EPHEMERAL" {
		space = "HELD"
	}
	ok = (owner == "NODE" || owner == "PARENT") && (space == "VOLUME" || space == "HELD" || space == "TMP")
	return strings.ToLower(space), owner == "PARENT", ok
}

func isNameRune(r rune) bool {
	return r == '_' || (r >= '0' && r <= '9') || (r >= 'a' && r <= 'z') || (r >= 'A' && r <= 'Z')
}

func expandHome(path string) (string, error) {
	rest, tilde := strings.CutPrefix(path, "~")
	if !tilde {
		return path, nil
	}
	if rest != "" && rest[0] != '/' {
		return "", fmt.Errorf("%s: ~ stands only for your own home; write the path out", path)
	}
	home, err := os.UserHomeDir()
	return home + rest, err
}

// expand is os.Expand with errors, also for a ${ that it would drop in silence.
func expand(written string, value func(name string) (string, error)) (string, error) {
	if strings.Contains(written, "${}") || strings.LastIndex(written, "${") > strings.LastIndex(written, "}") {
		return "", errors.New("a ${ lacks its name or its }")
	}
	var failure error
	expanded := os.Expand(written, func(name string) string {
		text, err := value(name)
		if failure == nil {
			failure = err
		}
		return text
	})
	return expanded, failure
}

// ExpandHostPath expands ~ and variables, and resolves the result from base.
func ExpandHostPath(written, base string) (HostPath, error) {
	result, err := expandHostPath(written, base)
	if err != nil {
		return result, fmt.Errorf("host path %s: %w", written, err)
	}
	return result, nil
}

func expandHostPath(written, base string) (result HostPath, err error) {
	const spaceMark = "\x00"
	path, err := expand(written, func(name string) (string, error) {
		if space, ofParent, ok := spaceVariable(name); ok {
			result.Space, result.OfParent = space, ofParent
			return spaceMark, nil
		}
		result.Variables = append(result.Variables, name)
		// An empty one would turn $DIR/x into /x.
		if value := os.Getenv(name); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("the variable $%s is not set", name)
	})
	if err != nil {
		return result, err
	}
	if result.Space != "" {
		rest, leads := strings.CutPrefix(path+"/", spaceMark+"/")
		result.Path = filepath.Clean("./" + rest)
		if !leads || strings.Contains(rest, spaceMark) {
			return result, errors.New("a space's variable must be the whole first part of the path")
		} else if !filepath.IsLocal(result.Path) {
			return result, errors.New("it leaves the space that it names")
		}
		return result, nil
	}
	if strings.HasPrefix(written, "~") {
		if path, err = expandHome(path); err != nil {
			return result, err
		}
	}
	if !filepath.IsAbs(path) && !filepath.IsLocal(path) {
		return result, fmt.Errorf("it climbs out of %s; write an absolute path to reach outside", base)
	}
	result.Path, err = state.RealPath(state.PathFrom(base, path))
	return result, err
}

// InBoxHome reports whether a box path starts with ~, the home of the box's user.
func InBoxHome(path string) bool { return path == "~" || strings.HasPrefix(path, "~/") }

// ExpandBoxPath checks a path inside the box and fills in $NODE_ID. A leading ~
// stays, since only the image can say where that is.
func ExpandBoxPath(written, nodeID string) (string, error) {
	path, err := expand(written, func(name string) (string, error) {
		if name != "NODE_ID" {
			return "", fmt.Errorf("it may use only $NODE_ID and a leading ~, not $%s", name)
		}
		return nodeID, nil
	})
	switch {
	case written == "":
		return "", errors.New("the box path is missing: add one, such as path: /work")
	case err != nil:
	case !filepath.IsAbs(path) && !InBoxHome(path):
		err = errors.New("it must be absolute, or start with ~/ for the home of the box's user")
	case slices.Contains(strings.Split(path, "/"), ".."):
		err = errors.New(`it cannot contain ".."`)
	}
	if err != nil {
		return "", fmt.Errorf("box path %s: %w", written, err)
	}
	return filepath.Clean(path), nil
}
