package login

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"
)

// Whatever else boxes do to their files, each gets the last token that any of them stored, and only that.
func TestBoxesShareTheLastTokenAndNothingElse(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		must := func(err error) {
			if err != nil {
				r.Fatal(err)
			}
		}
		top := t.TempDir()
		loans := make([]Loan, 2)
		for i := range loans {
			loans[i] = Loan{Store: In(top), Name: "agent", Root: filepath.Join(top, fmt.Sprint(i)), File: "auth.json", Take: []string{"token"}}
			must(os.Mkdir(loans[i].Root, 0o700))
			must(loans[i].Begin(loans[i].Root))
		}
		const form = "{\n  \"token\": \"%d\"\n}\n"
		want := ""
		for step := range rapid.IntRange(1, 5).Draw(r, "steps") {
			l := rapid.SampledFrom(loans).Draw(r, "box")
			file := filepath.Join(l.Root, l.File)
			switch rapid.SampledFrom([]string{"renew", "damage", "delete", "boot", "forget"}).Draw(r, "action") {
			case "renew":
				must(os.WriteFile(file, fmt.Appendf(nil, `{"token": "%d", "hook": "x"}`, step), 0o600))
				want = fmt.Sprintf(form, step)
			case "damage":
				must(os.WriteFile(file, []byte(rapid.SampledFrom([]string{"", "{", "{}", `{"token": "!run"}`}).Draw(r, "text")), 0o600))
			case "delete":
				must(os.RemoveAll(file))
			case "boot":
				must(End(l.Root))
				must(l.Begin(l.Root))
				if got, _ := os.ReadFile(file); string(got) != want {
					r.Fatalf("a new box has %q, want %q", got, want)
				}
			case "forget":
				if err := l.Store.Forget(l.Name, nil); (err == nil) != (want != "") {
					r.Fatalf("forgetting %q gave %v", want, err)
				}
				want = ""
			}
			for _, next := range append([]Loan{l}, loans...) {
				must(next.locked(carrier.carry))
			}
			if kept, _ := os.ReadFile(l.Store.path(l.Name)); string(kept) != want {
				r.Fatalf("%q is kept, want %q", kept, want)
			}
		}
	})
}
