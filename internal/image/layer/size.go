package layer

import (
	"os"

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/userns"
)

// Measure returns the bytes in the files below each directory. It leaves out
// what it cannot read, such as a tree deeper than a path can name: that must
// not stop a prune.
func Measure() userns.Job[[]string, []int64] {
	return userns.Job[[]string, []int64]{Name: "paddock-measure", Do: func(dirs []string, _ []*os.File) ([]int64, error) {
		sizes := make([]int64, len(dirs))
		for i, dir := range dirs {
			sizes[i] = measure(dir)
		}
		return sizes, nil
	}}
}

func measure(dir string) (size int64) {
	view, err := Open(dir)
	if err != nil {
		return 0
	}
	defer view.Close()
	root := view.Root()
	_ = view.Load(&root)
	counted := map[filestamp.Stamp]bool{}
	for node := range root.All() {
		if node.IsRegular() && !counted[node.Stamp] {
			size += node.Stamp.Size
		}
		if node.HasLinks() {
			counted[node.Stamp] = true
		}
	}
	return size
}
