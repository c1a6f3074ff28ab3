package interpreter

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"paddock/internal/dim/ci/workflow"

	"pgregory.net/rapid"
)

const sample = `on:
  push:
    branches: [main]
env:
  A: b
jobs:
  first:
    runs-on: dim
    strategy:
      matrix:
        x: [1, 2]
    steps:
      - uses: actions/checkout@v4
      - run: make
        timeout-minutes: 1
  second:
    needs: first
    runs-on: dim
    steps:
      - run: make test`

func TestDamagedWorkflowIsWholeOrNamesALine(t *testing.T) {
	located := regexp.MustCompile(`^w\.yml:[1-9]\d*: \S`)
	values := []string{"", " []", " {}", " ~", " [~]", " [[a]]", " {a: b}", " 7", " second", " *a", " &a [*a]", " '", " ${{"}
	rapid.Check(t, func(t *rapid.T) {
		lines := strings.Split(sample, "\n")
		for range rapid.IntRange(1, 3).Draw(t, "edits") {
			i := rapid.IntRange(0, len(lines)-1).Draw(t, "line")
			key, _, _ := strings.Cut(lines[i], ":")
			edits := [][]string{nil, {lines[i], lines[i]}, {" " + lines[i]}, {key + ":" + rapid.SampledFrom(values).Draw(t, "value")}}
			lines = slices.Replace(lines, i, i+1, rapid.SampledFrom(edits).Draw(t, "edit")...)
		}
		text := strings.Join(lines, "\n")
		f, err := parse("w.yml", []byte(text))
		if err != nil && !located.MatchString(err.Error()) || err == nil && (len(f.order) == 0 || len(f.order) != len(f.model.Jobs)) {
			t.Fatalf("%v, for:\n%s", err, text)
		}
	})
}

func TestASlipIsFoundOnItsOwnLine(t *testing.T) {
	for _, slip := range []struct {
		line int
		text string
	}{
		{14, "     - run: make"}, {15, "       timeout-minutes: 1"}, {16, " second:"}, {18, "   runs-on: dim"},
		{13, "      - uses: checkout"}, {13, "      - uses: actions/checkout"}, {13, "      - uses: .github/actions/setup"},
	} {
		lines := strings.Split(sample, "\n")
		lines[slip.line-1] = slip.text
		if _, err := parse("w.yml", []byte(strings.Join(lines, "\n"))); err == nil || !strings.HasPrefix(err.Error(), fmt.Sprintf("w.yml:%d: ", slip.line)) {
			t.Errorf("%q on line %d: %v", slip.text, slip.line, err)
		}
	}
}

func TestAliasesMeanWhatTheyName(t *testing.T) {
	f, err := parse("w.yml", []byte(`on:
  push: &filter {branches: [main]}
  pull_request: *filter
jobs:
  first: &job
    runs-on: dim
    steps: &steps [{run: make}]
  second: *job
  third: {needs: second, runs-on: dim, steps: *steps}
`))
	if err != nil {
		t.Fatal(err)
	}
	if len(f.order) != 3 || f.triggers[workflow.PullRequest].admits("branches", "other") {
		t.Fatalf("jobs %v, triggers %v", f.order, f.triggers)
	}
}
