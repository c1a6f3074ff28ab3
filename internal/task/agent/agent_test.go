package agent

import (
	"slices"
	"strings"
	"testing"

	"paddock/internal/box/recipe"
)

func TestNoBundledAgentTakesAPromptForAFlag(t *testing.T) {
	const prompt = "--version ${PROMPT}"
	for _, name := range []string{"claude", "codex", "gemini", "opencode", "pi"} {
		entry, found := recipe.BundledAgent(name)
		if !found {
			t.Fatalf("%s is not bundled", name)
		}
		if err := entry.Agent.Check(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		words := promptWords(entry.Agent.Prompt, prompt)
		isValue := len(words) == 1 && strings.HasSuffix(words[0], "="+prompt)
		if !isValue && !slices.Equal(words, []string{"--", prompt}) {
			t.Errorf("%s gets %q", name, words)
		}
	}
}

func TestVariablesInSettings(t *testing.T) {
	value := func(name string) string { return map[string]string{"KEY": "abcdef", "LOOP": "${KEY}"}[name] }
	for text, want := range map[string]string{
		"${KEY}/${KEY: -2}/${KEY: -20}":  "abcdef/ef/abcdef",
		"$KEY $schema ${UNSET}.":         "$KEY $schema .",
		"${LOOP}":                        "${KEY}",
		"${} ${a b ${KEY} ${KEY: -x} ${": "${} ${a b abcdef ${KEY: -x} ${",
	} {
		if got := recipe.ExpandVariables(text, value); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
