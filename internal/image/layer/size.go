package layer

import (
	"errors"
	"io/fs"
	"os"

	"paddock/internal/userns"
)

// Measure returns the bytes in the files below each directory; none for one
// that is missing.
func Measure() userns.Task[[]string, []int64] {
	return userns.Task[[]string, []int64]{Name: "paddock-measure", Do: func(dirs []string, _ []*os.File) ([]int64, error) {
		sizes := make([]int64, len(dirs))
		for i, dir := range dirs {
			var err error
			if sizes[i], err = measure(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
		return sizes, nil
	}}
}

func measure(dir string) (size int64, err error) {
	view, err := Open(dir)
	if err != nil {
		return 0, err
	}
	defer view.Close()
	root := view.Root()
	err = view.Load(&root)
	counted := map[Stamp]bool{}
	for node := range root.All() {
		if node.IsRegular() && !counted[node.Stamp] {
			size += node.Stamp.Size
		}
		if node.HasLinks() {
			counted[node.Stamp] = true
		}
	}
	return size, err
}
