package task

import (
	"testing"

	"pgregory.net/rapid"

	"paddock/internal/box/node"
)

func TestNameFromPrompt(t *testing.T) {
	for prompt, want := range map[string]string{
		"Fix the flaky login test.":                      "fix-the-flaky-login-test",
		"Don't crash on a 404 in api/users.go, please":   "dont-crash-on-a-404-in",
		"rename api/users.go\n\nand then all this":       "rename-api-users-go",
		"deploy with sk-ant-api03-Zx81kQ and ghp_a1B2c3": "deploy-with-and",
		"the API_KEY is swordfish":                       "the-api-key",
		"clone https://me:pw@example.invalid/x":          "clone",
		"修复登录":                                           "claude",
		"":                                               "claude",
	} {
		if got := nameFrom(prompt, "claude"); got != want {
			t.Errorf("%q gives %q, want %q", prompt, got, want)
		}
	}
}

func TestEveryPromptGivesAUsableName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prompt := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a-zA-Z0-9 ._/'-]{0,120}`)).Draw(t, "prompt")
		name := nameFrom(prompt, rapid.String().Draw(t, "recipe"))
		// With the longest numbers that may be added.
		if err := node.CheckTaskName(name + "-99999-100"); err != nil {
			t.Fatal(err)
		}
	})
}
