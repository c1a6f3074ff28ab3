package settings

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func drawTree(t *rapid.T, text *rapid.Generator[string], depth int) Tree {
	tree := Tree{}
	for range rapid.IntRange(1, 3).Draw(t, "size") {
		name := rapid.SampledFrom([]string{"a", "b", "/work/a.b", "$schema", "two words"}).Draw(t, "name")
		switch kind := rapid.IntRange(0, 2+min(depth, 1)).Draw(t, "kind"); kind {
		case 0:
			tree[name] = text.Draw(t, "text")
		case 1:
			tree[name] = rapid.Bool().Draw(t, "truth")
		case 2:
			tree[name] = []any{text.Draw(t, "item")}
		default:
			tree[name] = drawTree(t, text, depth-1)
		}
	}
	return tree
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree := drawTree(t, rapid.StringMatching(`[a-z0-9"'\\ #:={}\[\]$é/.-]{0,8}`), 2)
		for _, format := range []Format{JSON, TOML, YAML} {
			text, err := format.Text(tree)
			if err != nil {
				t.Fatal(err)
			}
			if read, err := format.Parse(text); err != nil || !reflect.DeepEqual(read, tree) {
				t.Fatalf("%s wrote %v as\n%s\nand read %v, %v", format, tree, text, read, err)
			}
		}
	})
}

func TestWhatIsMergedInCanBePickedAndRemoved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := drawTree(t, rapid.Just("base"), 2)
		over := drawTree(t, rapid.Just("over"), 2)
		Merge(base, Pick(over, "*"))
		once := Pick(base, "*")
		Merge(base, Pick(over, "*"))
		if !reflect.DeepEqual(base, once) {
			t.Fatalf("a second merge changed %v to %v", once, base)
		}
		Remove(base, over)
		if left := Drop(base, func(_, text string) bool { return text == "over" }); len(left) > 0 {
			t.Fatalf("%v are left", left)
		}
	})
}

func TestDropKnowsAValueByTheFlagBeforeIt(t *testing.T) {
	tree := Tree{"server": Tree{"args": []any{"--token", "abc"}, "command": "serve"}}
	dropped := Drop(tree, func(name, _ string) bool { return name == "--token" })
	if !reflect.DeepEqual(dropped, []string{"server.args"}) || !reflect.DeepEqual(tree, Tree{"server": Tree{"command": "serve"}}) {
		t.Fatalf("dropped %v, and left %v", dropped, tree)
	}
}

func TestEndlessNestingIsRefused(t *testing.T) {
	for format, start := range map[Format]string{JSON: `{"a": `, TOML: "a = ", YAML: "a: "} {
		_, err := format.Parse([]byte(start + strings.Repeat("[", 1<<20)))
		if err == nil || !strings.Contains(err.Error(), "too many parts") {
			t.Errorf("%s gave %v", format, err)
		}
	}
}

// A box writes the files that the host reads and writes again.
func TestASmallTextCannotGrowWithoutBound(t *testing.T) {
	tables := ""
	for i := range 1000 {
		tables += fmt.Sprintf("k%d.a = 1\n", i)
	}
	for name, c := range map[string]struct {
		format Format
		text   string
	}{
		"indented items":  {JSON, `{"a":` + strings.Repeat("[", 9000) + strings.Repeat("1,", 20_000) + "1" + strings.Repeat("]", 9000) + "}"},
		"many items":      {JSON, `{"a":[` + strings.Repeat("1,", 1<<20) + "1]}"},
		"a dotted key":    {TOML, strings.Repeat("a.", 1<<20) + "a = 1"},
		"repeated header": {TOML, "[" + strings.Repeat("a", 1<<20) + "]\n" + tables},
	} {
		if _, err := c.format.Parse([]byte(c.text)); err == nil || !strings.Contains(err.Error(), "too many parts") {
			t.Errorf("%s: %v", name, err)
		}
	}
	if tree, err := TOML.Parse([]byte(tables)); err != nil || len(tree) != 1000 {
		t.Errorf("ordinary settings gave %d groups and %v", len(tree), err)
	}
}
