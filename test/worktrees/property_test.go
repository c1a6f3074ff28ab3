package worktrees_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// A model drives dabs, and remembers each line that was ever written.
type model struct {
	world
	written []string
	count   int
	// present and removed map each worktree to its files, as last seen for the removed.
	present map[string]bool
	removed map[string]string
}

const describeFiles = `git log --format=%H; git ls-files --stage; find . -name .git -prune -o -type f -print0 | sort -z | xargs -0 cksum`

func (m *model) fresh(prefix string) string {
	m.count++
	return fmt.Sprintf("%s%d.", prefix, m.count) + "x"
}

func pick[V any](t *rapid.T, from map[string]V) string {
	if len(from) == 0 {
		t.Skip("no such worktree")
	}
	return rapid.SampledFrom(slices.Sorted(maps.Keys(from))).Draw(t, "worktree")
}

// edit is shell text that adds a line to a tracked, untracked or ignored file.
func (m *model) edit(t *rapid.T) string {
	line := m.fresh("line")
	m.written = append(m.written, line)
	file := rapid.SampledFrom([]string{"a.txt", "src/b.txt", "src/" + line, line, ".env", "build/out"}).Draw(t, "file")
	return fmt.Sprintf("mkdir -p build; echo %s >>%s", line, file)
}

func (m *model) inBox(name, text string) {
	m.dabs("recipe", "--yes", "wtbox", "--worktree", name, "-ec", text)
}

func (m *model) restore(name string) {
	m.dabs("restore", name)
	if now := m.sh(m.checkout(name), describeFiles); now != m.removed[name] {
		m.t.Fatalf("%s was:\n%s\nand came back as:\n%s", name, m.removed[name], now)
	}
	delete(m.removed, name)
	m.present[name] = true
}

func (m *model) actions() map[string]func(*rapid.T) {
	const commit = "; git add -A; git commit -q --allow-empty -m work"
	return map[string]func(*rapid.T){
		"cut": func(*rapid.T) {
			name := m.fresh("w")
			m.dabs("recipe", "wt", "--name", name)
			m.present[name] = true
			if extra := m.sh(m.checkout(name), "git status --porcelain --ignored"); extra != "" {
				m.t.Fatalf("a new worktree has:\n%s", extra)
			}
		},
		"edit":           func(t *rapid.T) { m.inBox(pick(t, m.present), m.edit(t)) },
		"commit":         func(t *rapid.T) { m.inBox(pick(t, m.present), m.edit(t)+commit) },
		"host commit":    func(t *rapid.T) { m.sh(m.checkout(pick(t, m.present)), m.edit(t)+commit) },
		"project edit":   func(t *rapid.T) { m.sh(m.project, m.edit(t)) },
		"project commit": func(t *rapid.T) { m.dabs("recipe", "--yes", "sh", "-ec", m.edit(t)+commit) },
		"fork": func(t *rapid.T) {
			original, name := pick(t, m.present), m.fresh("w")
			m.dabs("fork", original, "--name", name)
			if m.present[name] = true; m.sh(m.checkout(name), describeFiles) != m.sh(m.checkout(original), describeFiles) {
				m.t.Fatalf("the fork %s differs from %s", name, original)
			}
		},
		"land": func(t *rapid.T) {
			name, before := pick(t, m.present), m.sh(m.project, describeFiles)
			squash := fmt.Sprint("--squash=", rapid.Bool().Draw(t, "squash"))
			if !m.mayRefuse([]string{"conflicts with", "are in the way"}, "land", name, "--yes", squash) && m.sh(m.project, describeFiles) != before {
				m.t.Fatalf("a refused landing changed the project")
			}
		},
		"rm": func(t *rapid.T) {
			name := pick(t, m.present)
			files := m.sh(m.checkout(name), describeFiles)
			if m.mayRefuse([]string{"unreviewed work"}, "rm", name, "-y", fmt.Sprint("--force=", rapid.Bool().Draw(t, "force"))) {
				delete(m.present, name)
				m.removed[name] = files
			}
		},
		"restore": func(t *rapid.T) { m.restore(pick(t, m.removed)) },
		"gc":      func(*rapid.T) { m.sh(m.project, "git reflog expire --expire=now --all; git gc -q --prune=now") },
	}
}

// Every line written is in a checkout, on a branch or in the trash.
func TestNothingIsLost(t *testing.T) {
	t.Parallel()
	for name, value := range map[string]string{"rapid.checks": "8", "rapid.steps": "25", "rapid.seed": "1", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			_ = f.Value.Set(value)
		}
	}
	base := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, _ := os.MkdirTemp(base, "")
		m := &model{world: newWorld(t, dir), present: map[string]bool{}, removed: map[string]string{}}
		defer m.close()
		t.Repeat(m.actions())
		for name := range m.removed {
			m.restore(name)
		}
		everywhere := m.sh(m.project, "git fsck --no-dangling; git log --branches --patch; grep -rh --exclude-dir=.git line . || :")
		for name := range m.present {
			everywhere += m.sh(m.checkout(name), "grep -rh line . || :")
		}
		for _, line := range m.written {
			if !strings.Contains(everywhere, line) {
				t.Fatalf("%s is lost", line)
			}
		}
	})
}
