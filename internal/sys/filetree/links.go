package filetree

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// FollowLinks returns an absolute path free of links, and calls visit with each link on the way and its text.
func FollowLinks(path string, visit func(link, target string) error) (string, error) {
	const mostLinks = 40
	real, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(real, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if err != nil {
			return "", err
		}
		if info.Mode().Type() != fs.ModeSymlink {
			real = next
			continue
		}
		links++
		if links > mostLinks {
			return "", fmt.Errorf("%s leads through too many links", path)
		}
		target, err := os.Readlink(next)
		if err != nil {
			return "", err
		}
		if err := visit(next, target); err != nil {
			return "", err
		}
		if filepath.IsAbs(target) {
			real = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return real, nil
}
