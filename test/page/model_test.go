package page_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Seeded edits of long files. With every gap opened, the rows of each side must be that side's file.
func openedRowsAreTheFiles(p tab) {
	random := rand.New(rand.NewPCG(1, 2))
	before, after := map[string]string{}, map[string]string{}
	for file := range 8 {
		name := fmt.Sprint("file", file, ".txt")
		for line := range 20 + random.IntN(120) {
			text := fmt.Sprintf("line %d of %s 🙂\n", line, name)
			before[name] += text
			edits := []string{"", text + "added\n", strings.Replace(text, "of", "in", 1)}
			if chosen := random.IntN(60); chosen < len(edits) || line == 10 {
				text = edits[chosen%len(edits)]
			}
			after[name] += text
		}
	}
	w := newProject(p.T)
	w.Run("dim", "review", "approve", "acme", "1", "--commit", w.push("Before", before))
	w.push("After", after)
	p.visit(w.link())
	p.choose("Since your last look")
	p.await(`document.querySelectorAll(".diff .code.same").length > 0 && document.querySelectorAll(".diff").length === 8`)
	p.await(`!document.querySelectorAll(".gap").forEach((gap, i) => (gap.querySelectorAll("button")[i % 2] ?? gap.querySelector("button")).click()) && !document.querySelector(".gap")`)
	for side, files := range []map[string]string{before, after} {
		for name, text := range files {
			var want []string
			for line := range strings.Lines(text) {
				want = append(want, fmt.Sprint(len(want)+1, " ", line))
			}
			got := read[[]string](p, fmt.Sprintf(`[...%s.querySelectorAll("tr")].filter((row) => row.cells[%d].textContent)
				.map((row) => row.cells[%[2]d].textContent + " " + row.cells[2].textContent + "\n")`, find(".file", name), side))
			if !slices.Equal(got, want) {
				p.Errorf("side %d of %s is\n%q, want\n%q", side, name, got, want)
			}
		}
	}
}
