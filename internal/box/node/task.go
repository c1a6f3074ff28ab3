package node

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A TaskRecord says how a task was asked for, and so how to start it again.
type TaskRecord struct {
	// Recipe is the name or path that the user gave, in the folder Dir.
	Recipe string `json:"recipe"`
	Dir    string `json:"dir"`
	// Project is the main working tree of the repository around Dir, or else Dir.
	Project string `json:"project"`
	Prompt  string `json:"prompt,omitempty"` // may be secret
	// Target is the user's choice, in place of the recipe's.
	Target string `json:"target,omitempty"`
	// Index counts from 1 among the Count attempts that were started together.
	Index int `json:"index,omitempty"`
	Count int `json:"count,omitempty"`
}

// TaskBoxID returns the id of a task's box. It is the same at each boot, as
// paths in the box may be made from it.
func TaskBoxID(task string) string { return task + ".box" }

// CheckTaskName refuses a name that a task and its box could not have.
func CheckTaskName(name string) error {
	if most := longestName - len(TaskBoxID("")); len(name) > most {
		return fmt.Errorf("the name is too long: a task's may have %d characters", most)
	}
	if strings.HasSuffix(name, TaskBoxID("")) {
		return fmt.Errorf("%q cannot name a task, as that ending marks a task's box: choose another", name)
	}
	return CheckName(name)
}

// BoxOf returns the box of a task, running or not, if it has one on record.
func (s Store) BoxOf(task Node) (Node, bool) {
	if task.Task == nil {
		return Node{}, false
	}
	box, err := s.Get(TaskBoxID(task.ID))
	return box, err == nil && ((box.OfTask && box.Parent == task.ID) || box.Kind == Damaged)
}

// Tasks returns the places that are tasks, oldest first.
func (s Store) Tasks() ([]Node, error) {
	ids, err := s.IDs()
	var tasks []Node
	for _, id := range ids {
		if strings.HasSuffix(id, TaskBoxID("")) {
			continue
		}
		if n, err := s.Get(id); err == nil && n.Task != nil {
			tasks = append(tasks, n)
		}
	}
	slices.SortFunc(tasks, ByAge)
	return tasks, err
}

// FindTask returns the one task that a handle means: its name or the start of that, or its box.
func (s Store) FindTask(handle string) (Node, error) {
	n, err := s.Get(handle)
	if err == nil && n.OfTask {
		n, err = s.Get(n.Parent)
	}
	if err == nil && n.Task == nil {
		return Node{}, fmt.Errorf("%s is a %s, not a task: see dabs tasks", n.ID, n.Kind)
	} else if err == nil {
		return n, nil
	}
	tasks, err := s.Tasks()
	if err != nil {
		return Node{}, err
	}
	matches, err := Match(tasks, handle)
	if errors.Is(err, ErrNoMatch) {
		return Node{}, noTaskError(handle)
	} else if err != nil {
		return Node{}, err
	}
	return Only(matches, handle)
}

type noTaskError string

func (handle noTaskError) Error() string {
	return fmt.Sprintf("no task matches %q: see dabs tasks --all", string(handle))
}

func (noTaskError) Is(target error) bool { return target == ErrNoMatch }
