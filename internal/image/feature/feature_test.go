package feature

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/internal/image/devcontainer"
)

func TestNamesLeaveOutTheVersion(t *testing.T) {
	for id, want := range map[string]string{
		"registry.example:5000/Org/node:1.2":                   "registry.example:5000/org/node",
		"localhost/org/node@sha256:" + strings.Repeat("a", 64): "localhost/org/node",
		"golang":                        officialFeatures + "go",
		"../tools":                      "/project/tools",
		"https://example.com/a.tgz?v=1": "https://example.com/a.tgz?v=1",
	} {
		if got, err := parseReference(id, "/project/.devcontainer"); got.name != want || err != nil {
			t.Errorf("%s is called %q, %v, want %q", id, got.name, err, want)
		}
	}
}

func TestReferencesThatAreRefused(t *testing.T) {
	for id, want := range map[string]string{
		"http://example.com/a.tgz": "starts with https://", "file:///etc": "starts with https://",
		"/etc": "write it as", "org/node:1": "write it as",
	} {
		if _, err := parseReference(id, "/project"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", id, err, want)
		}
	}
}

func TestOptionsBecomeVariables(t *testing.T) {
	for option, want := range map[string]string{"installZsh": "INSTALLZSH", "a-b.c": "A_B_C", "2fa": "_FA", "": "_", "a;b": "A_B"} {
		if got := variableOf(option); got != want {
			t.Errorf("%q became %q, want %q", option, got, want)
		}
	}
}

func localFeature(id string) *feature {
	ref, _ := parseReference(id, "/project")
	return &feature{FeatureUse: devcontainer.FeatureUse{ID: id}, reference: ref, contents: &contents{Feature: &devcontainer.Feature{}}}
}

func TestNoOverrideInstallsAFeatureBeforeWhatItWaitsFor(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids := rapid.Permutation([]string{"./a", "./b", "./c", "./d", "./e"})
		var features []*feature
		waitsFor := map[*feature][]*feature{}
		for _, id := range ids.Draw(t, "ids") {
			f := localFeature(id)
			for _, earlier := range features {
				switch rapid.SampledFrom([]string{"nothing", "dependsOn", "installsAfter"}).Draw(t, "tie") {
				case "dependsOn":
					f.needs = append(f.needs, earlier)
				case "installsAfter":
					f.InstallsAfter = append(f.InstallsAfter, earlier.ID)
				default:
					continue
				}
				waitsFor[f] = append(waitsFor[f], earlier)
			}
			features = append(features, f)
		}
		override := ids.Draw(t, "override")[:rapid.IntRange(0, len(features)).Draw(t, "length")]
		order, err := inOrder(features, override, "/project")
		if err != nil || len(order) != len(features) {
			t.Fatalf("%d Features are installed: %v", len(order), err)
		}
		for i, f := range order {
			for _, awaited := range waitsFor[f] {
				if !slices.Contains(order[:i], awaited) {
					t.Fatalf("%s comes before %s", f.ID, awaited.ID)
				}
			}
		}
	})
}

func TestACircleIsNamed(t *testing.T) {
	a, b := localFeature("./a"), localFeature("./b")
	a.needs, b.InstallsAfter = []*feature{b}, []string{"./a"}
	if _, err := inOrder([]*feature{a, b, localFeature("./c")}, nil, "/project"); err == nil || !strings.HasSuffix(err.Error(), "look at ./a, ./b") {
		t.Errorf("got %v", err)
	}
}
