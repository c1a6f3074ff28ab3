package ship

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"paddock/test/harness"
)

// A taskReply has the fields of every task tool's result.
type taskReply struct {
	Name, Status, Message, Branch, Text, Address string

	Exit     *int
	Change   struct{ Files int }
	Tasks    []taskReply
	TimedOut bool `json:"timed_out"`
}

func (a agent) task(tool string, arguments args) taskReply {
	a.Helper()
	return resultOf[taskReply](a, tool, arguments)
}

// newUserWithAgents has the recipes helper, an agent that asks one question and then
// repeats each message, and paid, which is the same with a key.
func newUserWithAgents(t *testing.T) user {
	u := newUser(t)
	u.Write("helper", `#!/bin/sh
report() { printf '\033]7501;state=%s:msg=%s\007' "$1" "$(printf %s "$2" | base64)"; }
echo "$1" >prompt.txt
echo "started on $1"
report blocked 'Which rate?'
while read -r line; do
	report working
	[ "$line" = quit ] && exit 7
	echo "heard $line"
	report done
done
`)
	u.sh(`git add helper && git commit -qm Helper && mkdir -p ~/.dabs && cat >~/.dabs/recipes.yaml <<'END'
recipes:
  helper: {image: shell, command: [./helper], sources: [{worktree: ., path: /work}], agent: {prompt: ["${PROMPT}"]}}
  paid: {extends: helper, agent: {keys: {PAID_KEY: {hosts: [api.example.com]}}}}
  noisy: {image: shell, command: [seq, "100000"], sources: [{worktree: ., path: /work}]}
  idle: {image: shell, command: [sleep, "1000"], sources: [{worktree: ., path: /work}]}
END`)
	return u
}

func (u user) statusOf(name string) string {
	u.Helper()
	for _, t := range harness.Decode[[]taskReply](u.User, "dabs", "tasks") {
		if t.Name == name {
			return t.Status
		}
	}
	return "absent"
}

func TestMCPRunsAnotherAgent(t *testing.T) {
	a := newUserWithAgents(t).agent()
	vat := args{"task": "vat"}
	equal(t, a.task("run", args{"recipe": "helper", "prompt": "add VAT", "name": "vat"}).Branch, "dabs/vat")
	asked := a.task("wait", nil).Tasks[0]
	equal(t, asked.Status+": "+asked.Message, "waiting: Which rate?")
	equal(t, asked.Change.Files, 1)
	a.task("send", args{"task": "vat", "text": "$(20) %"})
	equal(t, a.task("wait", args{"tasks": []string{"vat"}}).Tasks[0].Status, "done")
	contains(t, a.task("screen", vat).Text, "started on add VAT", "heard $(20) %")
	equal(t, a.exec("vat", "cat prompt.txt").Stdout, "add VAT\n")
	contains(t, a.call("diff", args{"node": "vat"}).Diff, "+add VAT")
	if listed, _ := a.try("tasks", nil); strings.Contains(listed, a.Home) {
		t.Fatalf("the list has a path of the host: %s", listed)
	}

	a.task("send", args{"task": "vat", "text": "quit"})
	equal(t, *a.task("wait", nil).Tasks[0].Exit, 7)
	a.refused("send", args{"task": "vat", "text": "more"}, "has ended")
	equal(t, a.task("stop", vat).Status, "stopped")
	contains(t, a.task("logs", vat).Text, "heard $(20) %")
	a.refused("screen", vat, "see logs")
	a.task("resume", vat)
	equal(t, a.task("wait", nil).Tasks[0].Status, "waiting")
	equal(t, a.exec("vat", "true").Status, 0)
	a.refused("remove", args{"node": "vat"}, "nobody has reviewed")

	// The task stops with the session, and its work waits for a person.
	a.Check(a.Close())
	equal(t, a.statusOf("vat"), "stopped")
	equal(t, a.sh("dabs land --yes vat >&2; cat prompt.txt"), "add VAT\n")
}

func TestMCPTasksAreBounded(t *testing.T) {
	a := newUserWithAgents(t).agent()
	a.task("run", args{"recipe": "idle", "name": "idle"})
	a.task("run", args{"recipe": "noisy", "name": "noisy"})
	equal(t, a.task("wait", args{"any": true}).TimedOut, false)
	log := a.task("logs", args{"task": "noisy"}).Text
	contains(t, log, "1\n2\n", "bytes left out", "100000")
	equal(t, len(log) < 40000, true)
	late := a.task("wait", args{"timeout_seconds": 1})
	equal(t, late.TimedOut, true)
	equal(t, late.Tasks[0].Status+" "+late.Tasks[1].Status, "working exited")
	a.refused("wait", args{"timeout_seconds": 9999}, "at most")
	a.refused("run", args{"recipe": "idle", "prompt": strings.Repeat("x", 1<<20)}, "too long")
	a.refused("run", args{"recipe": "idle", "from": "absent"}, "absent")
	equal(t, len(a.call("remove", args{"node": "idle"}).Removed), 2)
	equal(t, len(a.task("tasks", nil).Tasks), 1)
}

func TestMCPRunsOnlyItsOwnTasks(t *testing.T) {
	u := newUserWithAgents(t)
	u.sh("dabs run idle --name theirs --detach; git branch feature")
	u.Write("dabs.yaml", "recipes: {home: {image: shell, command: [sh], sources: [{worktree: ., path: /work}, {mount: /usr, path: /keys}]}}")
	a := u.agent("--session", "mine")
	equal(t, len(a.task("wait", nil).Tasks), 0)
	a.task("run", args{"recipe": "idle", "name": "there"})
	for _, name := range []string{"theirs", "theirs.box", "the", ""} {
		for _, tool := range []string{"screen", "logs", "stop", "resume"} {
			a.refused(tool, args{"task": name}, "has made no node")
		}
		a.refused("send", args{"task": name, "text": "x"}, "has made no node")
		a.refused("wait", args{"tasks": []string{"there", name}}, "has made no node")
		a.refused("exec", args{"node": name, "command": "true"}, "has made no node")
		a.refused("port", args{"node": name, "port": 80}, "has made no node")
	}
	a.refused("run", args{"recipe": "idle", "name": "theirs"}, "in use")
	a.refused("run", args{"recipe": "idle", "branch": "feature"}, "unknown field")
	a.refused("run", args{"recipe": "home"}, "not trusted")
	a.refused("run", args{"recipe": u.Dir}, "is a path")
	a.refused("logs", args{"task": a.call("boot", args{"recipe": "wt"}).ID}, "not a task")
	equal(t, len(a.task("tasks", nil).Tasks), 1)

	// A named session finds its task still running.
	a.Check(a.Close())
	equal(t, u.agent("--session", "mine").task("tasks", nil).Tasks[0].Status, "working")
	equal(t, u.statusOf("theirs"), "working")
}

func TestMCPUsesKeysOnlyWhenAllowed(t *testing.T) {
	u := newUserWithAgents(t)
	const key = "sk-0123456789abcdefghij"
	connect := func(flags ...string) agent {
		server := u.Command(append([]string{"dabs", "mcp", "--session", "lead"}, flags...)...)
		server.Env = append(server.Env, "PAID_KEY="+key)
		return u.connect(server)
	}
	a, allowed := connect(), connect("--keys")
	listed, _ := a.try("list_recipes", nil)
	contains(t, listed, `"agent":true,"run_refused":"recipe \"paid\" runs an agent on the user's own key`)
	a.refused("run", args{"recipe": "paid", "prompt": "spend"}, "dabs mcp --keys")
	equal(t, len(a.task("tasks", nil).Tasks), 0)
	equal(t, a.exec(a.call("boot", args{"recipe": "paid"}).ID, `printf %s "$PAID_KEY"`).Stdout, "")

	allowed.task("run", args{"recipe": "paid", "prompt": "spend"})
	if inBox := allowed.exec("spend", `printf %s "$PAID_KEY"`).Stdout; inBox == "" || inBox == key {
		t.Fatalf("the box has the key %q, want a stand-in", inBox)
	}
	a.task("stop", args{"task": "spend"})
	a.refused("resume", args{"task": "spend"}, "dabs mcp --keys")
}

func TestMCPReachesAServerInABox(t *testing.T) {
	harness.NeedProgram(t, "busybox")
	a := newUser(t).agent()
	a.call("boot", args{"recipe": "scratchbox", "name": "b"})
	a.exec("b", "busybox httpd -p 127.0.0.1:8000")
	address := a.task("port", args{"node": "b", "port": 8000}).Address
	contains(t, address, "127.0.0.1:")
	equal(t, a.task("port", args{"node": "b", "port": 8000}).Address, address)
	response, err := http.Get("http://" + address + "/README")
	a.Check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	a.Check(err)
	equal(t, string(body), "hello\n")

	a.refused("port", args{"node": "b", "port": 70000}, "port")
	for port := range 31 {
		a.task("port", args{"node": "b", "port": 9000 + port})
	}
	a.refused("port", args{"node": "b", "port": 80}, "32 ports already")
}
