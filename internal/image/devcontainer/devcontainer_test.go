package devcontainer

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/internal/image"
)

func read(t *testing.T, text string) (*Container, error) {
	file := filepath.Join(t.TempDir(), "devcontainer.json")
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Read(file, "/src/app", "/work", func(name string) (string, bool) { return "host", name == "SET" })
}

func TestRead(t *testing.T) {
	c, err := read(t, "\ufeff// comment\r\n"+`{
		"name": "x", "hostRequirements": {}, "containerUser": "a", "remoteUser": "b",
		"build": {"dockerfile": "../Dockerfile", "context": "..", "target": "dev", "cacheFrom": "x",
			"args": {"V": 1.10, "A": "${localEnv:SET}-${localEnv:UNSET:no}"}},
		"containerEnv": {"PATH": "${containerEnv:PATH}:/c", "GONE": null}, /* both kinds */
		"remoteEnv": {"PATH": "${containerEnv:PATH}:${containerWorkspaceFolder}/${localWorkspaceFolderBasename}${other}"},
	} // end`)
	if err != nil {
		t.Fatal(err)
	}
	s, err := c.Merge(image.Config{Env: []string{"PATH=/bin"}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	above := filepath.Dir(filepath.Dir(c.File))
	got := fmt.Sprintln(c.Dockerfile, c.Context, c.Target, s.RemoteUser, c.Args, c.HostVariables, c.NotApplied, s.RemoteEnv)
	want := fmt.Sprintln(above+"/Dockerfile", above, "dev b map[A:host-no V:1.10] [SET UNSET] [hostRequirements]",
		"[PATH=/bin:/c:/work/app${other}]")
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"image\" 1}": "line 2", `[]`: "one JSON object", `null`: "neither image", `{"image": 3}`: "image must be a string",
		`{"dockerComposeFile": "c.yml"}`: "needs service", strings.Repeat("[", 500000): "nested",
		`{"image": "a", "remoteEnv": {"A": []}}`: "remoteEnv.A must be a string", strings.Repeat(" ", 2<<20): "limit",
	} {
		if _, err := read(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gave %v, want %q", text, err, want)
		}
	}
}

func TestOnlyVariablesThatWereReportedAreRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"${", "}", "localEnv:", "env:", "A", ":", "$"})).Draw(t, "parts"), "")
		v := values{asked: map[string]bool{}, hostEnv: func(string) (string, bool) { return "${localEnv:PRIVATE}", true }}
		if expanded := v.expand(text, nil); v.asked["PRIVATE"] || strings.Contains(expanded, "PRIVATE") != (len(v.asked) > 0) {
			t.Fatalf("%q became %q, asking for %v", text, expanded, v.asked)
		}
	})
}
