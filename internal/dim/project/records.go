package project

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
)

// RecordNames lists the records in dir that are named like a project, without
// their suffix. A folder that does not exist has none.
func RecordNames(dir, suffix string) ([]string, error) {
	files, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), suffix); ok && CheckName("", name) == nil {
			names = append(names, name)
		}
	}
	return names, err
}

// RecordNumbers lists the numbers of the files NUMBER.json in dir, in order.
func RecordNumbers(dir string) ([]int, error) {
	names, err := RecordNames(dir, ".json")
	var numbers []int
	for _, name := range names {
		if number, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}
