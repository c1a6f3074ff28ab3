package recipe

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/internal/net/policy"
	"paddock/internal/sys/yamlfile"
)

// samples has values for each key, the first of which sets it. Any mix of them is a valid recipe.
func samples() map[string][]string {
	return map[string][]string{
		"description": {"one", "two", `""`},
		"image":       {"shell", "debian:12", "{dockerfile: Dockerfile, secrets: {s: {file: f}}}"},
		"command":     {"[a, b]", "c", "[]"},
		"workdir":     {"/a", "~"},
		"user":        {"app", "1000", `""`},
		"keep":        {"true", "false"},
		"target":      {"docker", "local"},
		"publish":     {"true", "false"},
		"nested":      {"docker", "false"},
		"env":         {"{A: 1, B: 2}", "{B: 3, C: 4}", "{}"},
		"secrets":     {"{K: {from_file: k, hosts: [api.test]}}", "{K: {from_env: E, hosts: [api.test]}, L: {from_env: L, hosts: [api.test]}}", "null"},
		"setup":       {"make", "{run: [npm, ci], inputs: [package.json]}", "false"},
		"tools":       {"[node, go]", "[{name: go, optional: true}, jq]", "[]"},
		"sources":     {"[{mount: ., path: /work}]", "[{copy: sub, path: /work/}, {mount: ~/x, path: /x}]", "[]"},
		"sockets":     {"[{socket: s, path: /run/s}]", "[{socket: /t, path: /run/s}, {socket: /u, path: /run/u}]", "[]"},
		"ports":       {"[80, 81]", `["8080:80", 82]`, "[]"},
		"host_ports":  {"[5432]", "[5432, 6379]", "[]"},
		"egress":      {"{allow: [api.test, a.test]}", "{allow: [api.test, b.test, packages]}", "{deny: [a.test]}", "{deny: [c.test]}", "open"},
		"resources":   {"{cpus: 2, memory: 1g}", "{memory: 2g, pids: 99}", "{}"},
		"agent":       {"{name: a, resume: [-c]}", "{keys: {T: {hosts: [api.test]}}}", "null"},
	}
}

func drawLayer(t *rapid.T, label string) map[string]string {
	layer, all := map[string]string{}, samples()
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if rapid.Bool().Draw(t, label+" has "+key) {
			layer[key] = rapid.SampledFrom(all[key]).Draw(t, label+" "+key)
		}
	}
	return layer
}

func drawBase(t *rapid.T) map[string]string {
	base := drawLayer(t, "base")
	base["image"] = rapid.SampledFrom(samples()["image"]).Draw(t, "image")
	return base
}

// stack loads layers as files of their own, each extending the one before, and returns the recipe of each.
func stack(t rapid.TB, layers ...map[string]string) (entries []Entry) {
	t.Helper()
	registry := &Registry{entries: map[string]Entry{}}
	for i, layer := range layers {
		text := fmt.Sprintf("recipes:\n  r%d:\n", i)
		if i > 0 {
			text += fmt.Sprintf("    extends: r%d\n", i-1)
		}
		for _, key := range slices.Sorted(maps.Keys(layer)) {
			text += "    " + key + ": " + layer[key] + "\n"
		}
		root, err := yamlfile.Parse("file", []byte(text), yamlfile.AllowAliases)
		var file File
		if err == nil {
			file, err = Parse(root)
		}
		if err == nil {
			err = registry.merge(file, Project, fmt.Sprint("/base", i))
		}
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
	}
	return registry.All()
}

// byKeys is a recipe's JSON, key by key.
func byKeys(t rapid.TB, r Recipe) (values map[string]json.RawMessage) {
	data, err := json.Marshal(r)
	if err == nil {
		err = json.Unmarshal(data, &values)
	}
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func mustEqual(t rapid.TB, what string, got, want Recipe) {
	t.Helper()
	if a, b := byKeys(t, got), byKeys(t, want); !reflect.DeepEqual(a, b) {
		t.Fatalf("%s:\n got %s\nwant %s", what, a, b)
	}
}

func TestEveryKeyHasARule(t *testing.T) {
	var keys []string
	for _, field := range new(Recipe).keys() {
		keys = append(keys, field.Key)
	}
	if fields := reflect.TypeFor[Recipe]().NumField(); fields != len(keys) {
		t.Fatalf("Recipe has %d fields and %d keys", fields, len(keys))
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return key == "extends" || key == "without" })
	slices.Sort(keys)
	if ruled, sampled := slices.Sorted(maps.Keys(rules())), slices.Sorted(maps.Keys(samples())); !slices.Equal(keys, ruled) || !slices.Equal(keys, sampled) {
		t.Fatalf("each key needs a rule and samples:\n   keys %v\n  rules %v\nsamples %v", keys, ruled, sampled)
	}
	// Each rule moves its own key, and no other.
	for _, key := range keys {
		plain := map[string]string{"image": "shell"}
		whole := map[string]string{"image": "shell", key: samples()[key][0]}
		mustEqual(t, key+" laid over nothing", stack(t, plain, whole)[1].Recipe, stack(t, whole)[0].Recipe)
		if key != "image" {
			mustEqual(t, "without "+key, stack(t, whole, map[string]string{"without": key})[1].Recipe, stack(t, plain)[0].Recipe)
		}
	}
}

// These keys have keys of their own, each of which needs a rule too.
func TestEveryInnerKeyHasARule(t *testing.T) {
	blocks := map[string]map[string]string{
		"resources": {"cpus": "2", "memory": "1g", "pids": "99"},
		"agent": {
			"name": "a", "prompt": `["${PROMPT}"]`, "resume": "[-c]", "conversation": "~/.a/c", "folders": "[~/.a]", "instructions": "~/.a/i",
			"copy": "[~/.a/x]", "settings": "[{file: ~/.a/s.json, set: '{}'}]", "variables": "[V]", "keys": "{K: {hosts: [a.test]}}",
			"login": "{file: ~/.a/l}", "background_hosts": "[b.test]", "signs": "{quiet: 3s}",
		},
	}
	for outer, block := range blocks {
		planted, _ := yamlfile.Parse("file", []byte(outer+": {planted: 1}"), yamlfile.AllowAliases)
		_, err := readRecipe(planted, "recipe")
		_, known, _ := strings.Cut(strings.TrimSuffix(fmt.Sprint(err), ")"), "(known: ")
		for key := range strings.SplitSeq(known, ", ") {
			if block[key] == "" {
				t.Fatalf("%s.%s needs a sample here", outer, key)
			}
			plain := map[string]string{"image": "shell"}
			whole := map[string]string{"image": "shell", outer: "{" + key + ": " + block[key] + "}"}
			other := map[string]string{outer: map[string]string{"resources": "{pids: 99}", "agent": "{name: a}"}[outer]}
			maps.Copy(other, plain)
			above, below := stack(t, other, whole)[1], stack(t, whole, other)[1]
			mustEqual(t, outer+"."+key+" from above and from below", above.Recipe, below.Recipe)
			if value := byKeys(t, above.Recipe)[outer]; !strings.Contains(string(value), `"`+key+`"`) {
				t.Errorf("%s.%s is lost in %s", outer, key, value)
			}
			without := stack(t, whole, map[string]string{"without": outer + "." + key})[1]
			if value := byKeys(t, without.Recipe)[outer]; strings.Contains(string(value), `"`+key+`"`) {
				t.Errorf("without %s.%s leaves %s", outer, key, value)
			}
		}
	}
}

func TestMergeKeepsWhatALayerLeavesOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base, over := drawBase(t), drawLayer(t, "over")
		alone, both := stack(t, base)[0], stack(t, base, over)
		mustEqual(t, "the recipe below was changed", both[0].Recipe, alone.Recipe)
		was, is := byKeys(t, alone.Recipe), byKeys(t, both[1].Recipe)
		for key := range samples() {
			if _, written := over[key]; !written && string(was[key]) != string(is[key]) {
				t.Fatalf("%s was %s, and is %s", key, was[key], is[key])
			}
		}
	})
}

func TestMergeOfALayerTwiceIsOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		over := drawLayer(t, "over")
		entries := stack(t, drawBase(t), over, over)
		mustEqual(t, "twice", entries[2].Recipe, entries[1].Recipe)
	})
}

func TestMergeWithoutAKeyTakesOnlyTheLayers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base, alone := drawBase(t), drawBase(t)
		over := maps.Clone(alone)
		over["without"] = strings.Join(slices.Collect(maps.Keys(samples())), ", ")
		got, want := stack(t, base, over)[1].Recipe, stack(t, alone)[0].Recipe
		mustEqual(t, "without everything", got, want)
	})
}

// What dabs recipes --print shows must mean the same from the top file's folder.
func TestInheritedPathsKeepTheirBase(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		layers := []map[string]string{drawBase(t), drawLayer(t, "middle"), drawLayer(t, "top")}
		top := stack(t, layers...)[2]
		for key, relative := range map[string][2]string{"sources": {"copy: sub", "sub"}, "secrets": {"from_file: k", "k"}, "sockets": {"socket: s,", "s"}, "image": {"Dockerfile", "Dockerfile"}} {
			if !strings.Contains(string(byKeys(t, top.Recipe)[key]), `:"`+relative[1]+`"`) {
				continue
			}
			want := relative[1]
			for i := 1; i >= 0 && !strings.Contains(layers[2][key], relative[0]) && want == relative[1]; i-- {
				if strings.Contains(layers[i][key], relative[0]) {
					want = fmt.Sprint("/base", i, "/", relative[1])
				}
			}
			if got := byKeys(t, top.Standalone())[key]; !strings.Contains(string(got), `:"`+want+`"`) {
				t.Fatalf("%s is %s, which lacks %s", key, got, want)
			}
		}
	})
}

// Whatever is laid over what, a host is reachable only if the upper layer permits it, or both are allow-lists.
func TestMergedEgress(t *testing.T) {
	host := rapid.SampledFrom([]string{"a.test", "x.a.test", "*.a.test", "b.test", "b.test:443", "*"})
	egress := rapid.Custom(func(t *rapid.T) *Egress {
		list := rapid.SliceOfN(host, 1, 3).Draw(t, "hosts")
		return rapid.SampledFrom([]*Egress{nil, {Mode: "none"}, {Allow: list}, {Deny: list}}).Draw(t, "egress")
	})
	rapid.Check(t, func(t *rapid.T) {
		base, over := egress.Draw(t, "base"), egress.Draw(t, "over")
		merged := Recipe{Egress: base}
		below, _ := base.Rules()
		above, _ := over.Rules()
		if err := layEgress(&merged, Recipe{Egress: over}); err != nil {
			if below.Mode != policy.Allow || above.Mode != policy.Deny {
				t.Fatal(err)
			}
			return
		}
		result, _ := merged.Egress.Rules()
		for _, name := range []string{"a.test", "x.a.test", "y.a.test", "b.test", "c.test"} {
			for _, port := range []uint16{80, 443} {
				d := policy.Destination{Name: name, Port: port}
				want := above.Permit(d)
				if above.Mode == policy.Deny {
					want = want && below.Permit(d)
				} else if above.Mode == policy.Allow && below.Mode == policy.Allow {
					want = want || below.Permit(d)
				}
				if result.Permit(d) != want {
					t.Fatalf("%s over %s is %s, which is wrong for %v", over, base, merged.Egress, d)
				}
			}
		}
	})
}
