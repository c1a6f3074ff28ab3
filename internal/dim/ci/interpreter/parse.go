package interpreter

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"math"
	"path"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/nektos/act/pkg/model"
	"github.com/rhysd/actionlint"
	"gopkg.in/yaml.v3"

	"paddock/internal/sys/yamlfile"
)

const (
	maxFile  = 512 << 10
	maxNodes = 200_000 // with aliases spelled out
)

// A file is a valid workflow.
type file struct {
	path     string
	root     *yaml.Node
	model    *model.Workflow
	order    []string // the jobs, each after those that it needs
	triggers map[string]filters
}

func (f *file) errorAt(at *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", f.path, at.Line, fmt.Sprintf(format, args...))
}

// pairs ranges over the keys and values of a mapping.
func pairs(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(_, _ *yaml.Node) bool) {
		for i := 0; mapping != nil && mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
			if !yield(mapping.Content[i], mapping.Content[i+1]) {
				return
			}
		}
	}
}

// child follows keys through mappings. It gives nil where one is missing.
func child(node *yaml.Node, keys ...string) *yaml.Node {
	if len(keys) == 0 {
		return node
	}
	for key, value := range pairs(node) {
		if key.Value == keys[0] {
			return child(value, keys[1:]...)
		}
	}
	return nil
}

// items reads a value that may be one scalar or a list.
func items(node *yaml.Node) []*yaml.Node {
	switch {
	case node == nil || node.Tag == "!!null":
		return nil
	case node.Kind == yaml.SequenceNode:
		return node.Content
	}
	return []*yaml.Node{node}
}

// fits counts a document's values against budget, with aliases expanded.
func fits(node *yaml.Node, budget *int) bool {
	*budget--
	if *budget < 0 || node.Alias != nil && !fits(node.Alias, budget) {
		return false
	}
	return !slices.ContainsFunc(node.Content, func(c *yaml.Node) bool { return !fits(c, budget) })
}

// parse also refuses what act would skip or ignore, which would be a silent pass.
func parse(name string, text []byte) (*file, error) {
	f := &file{path: name, model: &model.Workflow{File: path.Base(name)}}
	if len(text) > maxFile {
		return nil, fmt.Errorf("%s:1: the file is over %d KiB", name, maxFile>>10)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, f.withLine(text, err)
	}
	if len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s:1: a workflow is a mapping with the keys on and jobs", name)
	}
	f.root = document.Content[0]
	if !fits(f.root, new(maxNodes)) {
		return nil, f.errorAt(f.root, "its aliases expand to over %d values", maxNodes)
	}
	if err := f.model.UnmarshalYAML(f.root); err != nil {
		return nil, f.withLine(text, err)
	}
	// Act decodes parts of the file late, and ends the process on a repeated key.
	if err := f.root.Decode(new(any)); err != nil {
		return nil, f.withLine(text, err)
	}
	if f.model.Name == "" {
		f.model.Name = f.model.File
	}
	if err := f.readTriggers(); err != nil {
		return nil, err
	}
	if len(f.model.Jobs) == 0 {
		return nil, f.errorAt(f.root, "the workflow has no jobs")
	}
	for id := range pairs(child(f.root, "jobs")) {
		if err := f.orderJob(id, nil); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// withLine gives a library's error as FILE:LINE. Act's own message lists every form
// that a value failed to match, so actionlint, which names just the mistake, is asked first.
func (f *file) withLine(text []byte, err error) error {
	if _, faults := actionlint.Parse(text); len(faults) > 0 && f.root != nil {
		return fmt.Errorf("%s:%d: %s", f.path, max(faults[0].Line, 1), faults[0].Message)
	}
	line, cause := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	if found := regexp.MustCompile(`(?m)^.*[Ll]ine:? (\d+)(?: Column \d+)?: (.*)$`).FindStringSubmatch(cause); found != nil {
		line, _ = strconv.Atoi(found[1])
		cause = found[2]
	}
	// For a line that is indented wrongly, the parser names the start of the block around it.
	if cause == "did not find expected key" || cause == "did not find expected '-' indicator" {
		line, cause = firstToFail(text, err), cause+": check the indentation"
	}
	return fmt.Errorf("%s:%d: %s%s", f.path, line, cause, yamlfile.InvisibleCause(string(text), line))
}

// firstToFail is the number of lines that it takes for the parser to give err.
func firstToFail(text []byte, err error) int {
	lines := bytes.SplitAfter(text, []byte("\n"))
	return sort.Search(len(lines), func(n int) bool {
		partial := yaml.Unmarshal(bytes.Join(lines[:n], nil), new(yaml.Node))
		return partial != nil && partial.Error() == err.Error()
	})
}

// orderJob checks a job and puts it in order. Dependents are the jobs that need it.
func (f *file) orderJob(id *yaml.Node, dependents []string) error {
	node := child(f.root, "jobs", id.Value)
	switch {
	case node == nil:
		return f.errorAt(id, "there is no job %q", id.Value)
	case slices.Contains(dependents, id.Value):
		return f.errorAt(id, "job %q needs itself", id.Value)
	case slices.Contains(f.order, id.Value):
		return nil
	}
	for _, need := range items(child(node, "needs")) {
		if err := f.orderJob(need, append(dependents, id.Value)); err != nil {
			return err
		}
	}
	f.order = append(f.order, id.Value)
	return f.checkJob(node, f.model.Jobs[id.Value])
}

func (f *file) checkJob(node *yaml.Node, job *model.Job) error {
	if job != nil && job.Uses != "" {
		return nil
	}
	if job == nil || len(job.Steps) == 0 || child(node, "runs-on") == nil {
		return f.errorAt(node, "a job needs runs-on and steps")
	}
	for i, at := range child(node, "steps").Content {
		step := job.Steps[i]
		if step == nil || step.Type() == model.StepTypeInvalid {
			return f.errorAt(at, "a step needs either run or uses")
		}
		if step.Type() == model.StepTypeUsesActionRemote && !regexp.MustCompile(`^[^/@]+/[^/@][^@]*@.`).MatchString(step.Uses) {
			return f.errorAt(cmp.Or(child(at, "uses"), at), "uses takes ./PATH or OWNER/REPOSITORY@REF, not %q", step.Uses)
		}
		// Act would drop a step's limit unless it is a whole number.
		if minutes, err := strconv.ParseFloat(step.TimeoutMinutes, 64); err == nil {
			step.TimeoutMinutes = strconv.Itoa(int(math.Ceil(minutes)))
		}
	}
	return nil
}

const useDocker = "start containers in a step, with docker run or docker compose"

// unsupported names what a valid job asks for and a run cannot give.
func (f *file) unsupported(id string) error {
	for key := range pairs(child(f.root, "jobs", id)) {
		if instead, found := map[string]string{"container": useDocker, "services": useDocker, "uses": "share steps through a composite action"}[key.Value]; found {
			return f.errorAt(key, "a job cannot have %s: %s", key.Value, instead)
		}
	}
	for _, step := range items(child(f.root, "jobs", id, "steps")) {
		if uses := child(step, "uses"); uses != nil && strings.HasPrefix(uses.Value, "docker://") {
			return f.errorAt(uses, "a step cannot use an image: %s", useDocker)
		}
	}
	return nil
}
