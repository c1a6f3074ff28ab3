package compose

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// read writes the files into a new folder, and reads those that end in .yml. The host has SET and EMPTY.
func read(t *testing.T, namesAndTexts ...string) (*Project, string, error) {
	t.Helper()
	dir := t.TempDir()
	var files []string
	for pair := range slices.Chunk(namesAndTexts, 2) {
		file := filepath.Join(dir, pair[0])
		if err := os.WriteFile(file, []byte(pair[1]), 0o644); err != nil {
			t.Fatal(err)
		}
		if strings.HasSuffix(file, ".yml") {
			files = append(files, file)
		}
	}
	project, err := Read(files, Host{Locate: func(path string) (string, error) { return path, nil }, Env: hostEnv})
	return project, dir, err
}

func hostEnv(name string) (string, bool) {
	value, set := map[string]string{"SET": "host", "EMPTY": ""}[name]
	return value, set
}

func TestLaterFilesAreLaidOverEarlierOnes(t *testing.T) {
	project, dir, err := read(t, "base.yml", `
x-common: &common {restart: always, environment: [A=1, B=1, SET, UNSET]}
services:
  app:
    <<: *common
    build: {context: .., args: {V: "${V}"}}
    command: sh -c 'sleep 1'
    volumes: [".:/src:ro,cached", "data:/data"]
    env_file: app.env
    devices: [/dev/kvm]
    dns: 192.0.2.1
`, "over.yml", "\ufeffservices:\r\n  app:\r\n    environment: {B: 2}\r\n    volumes: [{type: bind, source: ./x, target: /data}]\r\n    ports: ['127.0.0.1:80:8080']\r\n",
		".env", "V=3 # why\r\n", "app.env", "export A=file\nC=\"$V\\n\"\nD='$V'\n")
	if err != nil {
		t.Fatal(err)
	}
	app := project.Services["app"]
	got := fmt.Sprintf("%v %q %q %v %v %v %v %v", *app.Build, app.Command, app.Env, app.Volumes, app.Ports, app.Unsupported, app.NotApplied, project.HostVariables)
	want := fmt.Sprintf(`{%s Dockerfile  map[V:3]} ["sh" "-c" "sleep 1"] map["A":"1" "B":"2" "C":"3\n" "D":"$V" "SET":"host"] `+
		`[{%s /src true} {%[2]s/x /data false}] [8080] [devices] [dns] [SET]`, filepath.Dir(dir), dir)
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"include: [a.yml]":                                                     "include is not supported",
		"services: {'a b': {image: x}}":                                        "cannot name a service",
		"services: {app: {extends: app}}":                                      "in a circle",
		"services: {app: {extends: gone}}":                                     `no service "gone" to extend`,
		"services: {app: {image: '${A'}}":                                      "no closing brace",
		"services: {app: {image: '${A:?ask}'}}":                                "A must be set: ask",
		"services: {app: {volumes: ['.:src']}}":                                "absolute path",
		"services: {app: {healthcheck: {interval: soon}}}":                     `healthcheck.interval cannot be "soon"`,
		"services: {app: {user: me}}":                                          "neither image nor build",
		"services: {web: {image: x}}":                                          `no service "app" (they have: web)`,
		"services: {app: {image: x, links: [b]}, b: {image: x, links: [app]}}": "in a circle: app, b, app",
	} {
		project, _, err := read(t, "compose.yml", text)
		if err == nil {
			_, err = project.Started("app", nil)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}

func TestVariables(t *testing.T) {
	for text, want := range map[string]string{
		"$SET/${SET}": "host/host", "$$SET": "$SET", "5$": "5$", "${UNSET}": "",
		"${EMPTY-a}": "", "${EMPTY:-a}": "a", "${UNSET-${SET}}": "host",
		"${EMPTY+a}": "a", "${EMPTY:+a}": "", "${UNSET+a}": "", "${EMPTY?no}": "",
	} {
		if got, err := expand(text, hostEnv); got != want || err != nil {
			t.Errorf("%s gave %q, %v, want %q", text, got, err, want)
		}
	}
}

func TestAValueIsNeverReadForMoreVariables(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOf(rapid.SampledFrom([]string{"$", "${", "}", "A", ":", "-", "+", "?"})).Draw(t, "parts")
		_, _ = expand(strings.Join(parts, ""), func(name string) (string, bool) {
			if name == "PRIVATE" {
				t.Fatal("a variable's value was filled in again")
			}
			return "${PRIVATE}", true
		})
	})
}

func TestServicesStartAfterThoseThatTheyNeed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.Permutation([]string{"a", "b", "c", "d", "e"}).Draw(t, "names")
		project := Project{Services: map[string]*Service{}}
		for i, name := range names {
			project.Services[name] = &Service{Name: name, Image: "x", DependsOn: map[string]Condition{}}
			for _, earlier := range names[:i] {
				if rapid.Bool().Draw(t, "needs") {
					project.Services[name].DependsOn[earlier] = Started
				}
			}
		}
		order, err := project.Started("a", nil)
		if err != nil || len(order) != len(names) {
			t.Fatalf("%d services start: %v", len(order), err)
		}
		for i, service := range order {
			for needed := range service.DependsOn {
				if !slices.Contains(order[:i], project.Services[needed]) {
					t.Fatalf("%s starts before %s", service.Name, needed)
				}
			}
		}
	})
}
