package manual

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/rhysd/actionlint"

	"paddock/internal/box/recipe"
	"paddock/internal/dim/project"
	"paddock/internal/sys/yamlfile"
)

func TestYAMLParses(t *testing.T) {
	for _, p := range readPages(t) {
		for _, b := range p.blocks {
			if b.language != "yaml" {
				continue
			} else if err := parseYAML(b.text); err != nil {
				t.Errorf("%s: %v", b.where, err)
			}
		}
	}
	for _, wrong := range []string{"recipes: {a: {imgae: shell}}", "    host_port: [1]", "repositories: {}", "egress: {alow: []}", "jobs: {}", "a: ["} {
		if parseYAML(wrong) == nil {
			t.Errorf("the check lets %s through", wrong)
		}
	}
}

// parseYAML gives an example to the parser that its keys belong to.
func parseYAML(text string) (err error) {
	has := func(key string) bool { return regexp.MustCompile(`(?m)^` + key + `:`).MatchString(text) }
	switch {
	case has("repositories"):
		_, err = project.ParseManifest([]byte(text))
		return err
	case has("jobs"):
		_, faults := actionlint.Parse([]byte(text))
		for _, fault := range faults {
			err = errors.Join(err, fault)
		}
		return err
	case has("sources") || strings.HasPrefix(text, " "):
		// Part of one recipe.
		text = fmt.Sprintf("recipes:\n example:\n  %s", strings.ReplaceAll(dedent(text), "\n", "\n  ")) + "image: shell\n"
	}
	root, err := yamlfile.Parse("example", []byte(text), yamlfile.AllowAliases)
	switch {
	case err != nil:
	case has("recipes") || has("task"):
		_, err = recipe.Parse(root)
	default:
		_, _, err = recipe.ParseWorkspace(root)
	}
	return err
}

func dedent(text string) string {
	margin := text[:len(text)-len(strings.TrimLeft(text, " "))]
	return strings.ReplaceAll("\n"+strings.TrimRight(text, "\n")+"\n", "\n"+margin, "\n")[1:]
}
