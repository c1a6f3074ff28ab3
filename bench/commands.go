package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"paddock/test/harness"
)

// The commands suite times every command once on a usual day's state, and again
// on ten times as much of everything. No command may grow faster than that.

// growScript brings the state from size $1 to size $2.
const growScript = `
for size in $(seq $(($1 + 1)) $2); do
	mkdir dir$size
	for file in $(seq 300); do echo $size $file >dir$size/$file; done
	for n in 1 2 3 4 5; do echo "  r$size-$n: {image: shell, command: [sh]}" >>dabs.yaml; done
	git add . && git commit -qm "Grow to $size"
done
dim project create p$2 --root app --url . --ref main --protect main
dim ci runner enable p$2
url=$(dim repo url p$2 app)
for n in $(seq $(($2 * 5))); do
	dim x git push -q -o review $url $(git commit-tree -p main -m "Change $n" $(git mktree </dev/null)):refs/heads/topic$n
done
dim ci log p$2 last -f
for n in $(seq $(($1 * 3 + 1)) $(($2 * 3))); do
	dabs recipe wtbox --no-command --name box$n
	dabs exec box$n "echo $n >new$n"
	dabs recipe wt --name binned$n && dabs rm binned$n -y
	dim workspace create p$2 w$n
	dim external-url request --workspace w$n --port 8000
done
dabs recipe wtbox --no-command --name b$2
dabs exec b$2 'echo new >new'
dabs recipe logged --detach --name logged$2`

const commandRecipes = `recipes:
  quick: {image: shell, command: ["true"], sources: [{mount: ., path: /work}]}
  logged: {image: shell, command: [seq, "1000"]}
  built: {image: {dockerfile: Dockerfile}, command: ["true"]}
`

// A use is a command line, and the scripts that make it repeatable. In all three,
// $P is the project, $B a box on a worktree, $W a workspace and $N a new name.
type use struct{ line, before, after string }

func dabsUses() []use {
	const edit, remove = "dabs recipe wt --name $N; echo $N >$(dabs cd $N)/$N", "dabs rm $N -y --force"
	return append(alsoAsJSON("dabs ls", "dabs info $B", "dabs recipes", "dabs worktrees", "dabs net $B", "dabs port $B",
		"dabs services", "dabs images", "dabs trash", "dabs servers ls", "dabs doctor"),
		use{line: "dabs version"}, use{line: "dabs cd $B"}, use{line: "dabs trust"}, use{line: "dabs init --print"},
		use{line: "dabs exec $B -- true"}, use{line: "dabs logs logged$S"}, use{line: "dabs cp $B:/work/dir1 ../$N"},
		use{line: "dabs worktrees diff $B"}, use{line: "dabs build built"}, use{line: "dabs prune --dry"}, use{line: "dabs recipe quick"},
		use{line: "dabs recipe wt --name $N", after: remove}, use{line: "dabs recipe scratch --name $N", after: remove},
		use{line: "dabs fork $B --name $N", after: "dabs rm $(dabs info $N --json | jq -r .parent) -y --force"},
		use{"dabs land $N --yes", edit, remove}, use{remove, edit, ""}, use{"dabs restore $N", edit + "; " + remove, remove})
}

func dimUses() []use {
	const (
		create, discard = "dim workspace create $P $N", "dim workspace discard $N --yes"
		branch          = "git commit -q --allow-empty -m $N; dim x git push -q $(dim repo url $P app) main:refs/heads/$N"
		open            = branch + "; dim review create $P app $N --json | jq .number >../number; dim ci log $P last -f"
		approve         = "dim review approve $P $(cat ../number) --commit $(git rev-parse main)"
	)
	return append(alsoAsJSON("dim project list", "dim project show $P", "dim project log $P", "dim repo list $P", "dim repo show $P app",
		"dim workspace list", "dim workspace show $W", "dim workspace trash", "dim review list $P", "dim review show $P 1",
		"dim ci runs $P", "dim ci runner list", "dim external-url list --workspace $W", "dim forge show", "dim plugin list", "dim doctor"),
		use{line: "dim repo url $P app"}, use{line: "dim repo fetch $P app"}, use{line: "dim review diff $P 1"},
		use{line: "dim review comment $P 1 $N"}, use{line: "dim ci log $P 1"}, use{line: "dim exec $W -- true"}, use{line: "dim run $W true"},
		use{line: "dim workspace setup $W"}, use{line: "dim workspace update $W"}, use{line: "dim workspace align $W"},
		use{line: "dim workspace restart $W"}, use{line: "dim workspace logs $W"},
		use{line: "dim workspace stop $W", after: "dim workspace start $W"}, use{line: "dim workspace start $W", before: "dim workspace stop $W"},
		use{line: "dim external-url request --workspace $W --port 8000", after: "dim external-url revoke --workspace $W --all"},
		use{line: create, after: discard}, use{line: "dim workspace fork $W $N", after: discard}, use{line: discard, before: create},
		use{"dim workspace restore $N", create + "; " + discard, discard},
		use{"dim project create $N --root app --url .", "", "dim project purge $N --yes"},
		use{"dim review create $P app $N", branch, "dim ci log $P last -f"},
		use{line: "dim review merge $P $NUMBER", before: open + "; " + approve},
		use{line: "dim controller restart"})
}

func alsoAsJSON(lines ...string) (uses []use) {
	for _, line := range lines {
		uses = append(uses, use{line: line}, use{line: line + " --json"})
	}
	return uses
}

// script runs shell text, and says what it printed if it fails.
func script(text string, args ...string) error {
	_, err := output(append([]string{"sh", "-ec", text, "sh"}, args...)...)
	return err
}

func (u use) step() step {
	var argv []string
	return step{
		before: func() error {
			_ = os.Setenv("N", "n"+strconv.FormatInt(time.Now().UnixMicro(), 36))
			err := script(u.before)
			number, _ := os.ReadFile("../number")
			_ = os.Setenv("NUMBER", strings.TrimSpace(string(number)))
			argv = strings.Fields(os.ExpandEnv(u.line))
			return err
		},
		run: func() error {
			_, err := output(argv...)
			return err
		},
		after: func() error { return script(u.after) },
	}
}

// A timed thing has its median at each size.
type timed struct {
	what  string
	times []time.Duration
}

func benchCommands() error {
	_ = os.Setenv("DIM_GITEA_PORT", "0")
	defer func() {
		_ = script(`for w in $(dim workspace list --json | jq -r '.[].name'); do dim workspace stop $w; done; dim controller stop`)
		_ = harness.RemoveNodes(os.Getenv("HOME"))
	}()
	err := script(`git init -q; printf %s "$1" >dabs.yaml; printf 'FROM scratch\nCOPY . /src\n' >Dockerfile; echo .git >.dockerignore
		mkdir -p .dim .gitea/workflows; echo 'nested: false' >.dim/workspace.yml
		echo '{on: pull_request, jobs: {check: {runs-on: dim, steps: [{run: "true"}]}}}' >.gitea/workflows/check.yml`, commandRecipes)
	if err != nil {
		return err
	}
	var all []timed
	for pass, sizes := range [][2]string{{"0", "1"}, {"1", "10"}} {
		size := sizes[1]
		if err := script(growScript, sizes[:]...); err != nil {
			return err
		}
		for name, value := range map[string]string{"S": size, "P": "p" + size, "B": "b" + size, "W": []string{"w3", "w30"}[pass]} {
			_ = os.Setenv(name, value)
		}
		row := 0
		measure := func(what string, s step) error {
			times, err := medians(5, s)
			if pass == 0 {
				all = append(all, timed{what: what})
			}
			all[row].times = append(all[row].times, times...)
			row++
			return err
		}
		if err := measure("the yardstick", yardstick()); err != nil {
			return err
		}
		for _, u := range append(dabsUses(), dimUses()...) {
			if err := measure(strings.ReplaceAll(u.line, "$", ""), u.step()); err != nil {
				return err
			}
		}
		if err := inOrder(func() error { return timeMCP(measure) }, func() error { return timeAPI(measure) })(); err != nil {
			return err
		}
	}
	for _, t := range all {
		growth := float64(t.times[1]) / float64(t.times[0])
		report(t.what, fmt.Sprintf("%s, then %s: %.1fx", millis(t.times[0]), millis(t.times[1]), growth), "at most 10x", growth <= 10)
	}
	return nil
}
