package page_test

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"paddock/test/harness"
)

const taskSettings = `task:
  check: {unit: "seq 50; grep -q 42 answer || { echo '--- FAIL: TestAnswer'; exit 1; }"}
recipes:
  helper:
    image: shell
    command: [sh, agent.sh]
    sources: [{mount: ., path: /work}]
    egress: {allow: [api.example.invalid]}
    agent: {prompt: ['${PROMPT}']}
`

// agentScript runs its prompt. It then keeps each line that it is sent, and mends the answer when a comment says so.
const agentScript = `say() { printf '\033]7501;state=%s:msg=%s\033\\' "$1" "$(printf %s "$2" | base64 -w0)"; }
say working; eval "$1"; say done
while IFS= read -r line; do
	printf '%s\n' "$line" >>/tmp/heard
	case $line in *'| Make it 42'*) say working; echo 42 >answer; say done 'It is 42 now.' ;; esac
done
`

func newTasks(t *testing.T) repository {
	return newRepository(t, map[string]string{"dabs.yaml": taskSettings, "agent.sh": agentScript, "answer": "0\n"})
}

// serve starts dabs web, and returns its link. The command must end cleanly on an interrupt.
func (r repository) serve(dabs string, args ...string) string {
	cmd := r.Command(append([]string{dabs, "web"}, args...)...)
	out, err := cmd.StdoutPipe()
	r.Check(err)
	r.Check(cmd.Start())
	r.Cleanup(func() {
		r.Check(cmd.Process.Signal(os.Interrupt))
		r.Check(cmd.Wait())
		if left, _ := filepath.Glob(filepath.Join(r.Home, ".dabs", "*", "reviews", "*", "objects")); len(left) > 0 {
			r.Errorf("snapshots are left: %q", left)
		}
	})
	link, err := bufio.NewReader(out).ReadString('\n')
	r.Check(err)
	return strings.TrimSpace(link)
}

func reviewAndLandATask(p tab) {
	r := newTasks(p.T)
	p.visit(r.serve("dabs"))
	p.see(".note", "No tasks yet")
	// The box's own resolver refuses the name, so nothing leaves the machine.
	r.Run("dabs", "run", "helper", "echo 41 >answer; echo more >>README.md; wget -qT1 http://denied.invalid", "--name", "answer", "--detach")
	p.see(".entry .needs", "Fails its checks")
	p.audit("tasks")
	p.click(".entry a", "answer")
	p.seeOnScreen(".log mark", "--- FAIL: TestAnswer")
	p.see("#hosts", "denied denied.invalid")
	p.audit("task")

	p.click(".file:nth-child(2) .number.add", "1")
	p.write("Make it 42")
	p.act("Send to the agent")
	p.see("#conversation", "It is 42 now.")
	p.see(".meta", "unread reply")
	if heard := r.Run("dabs", "exec", "answer", "cat /tmp/heard"); !strings.HasSuffix(heard, "On answer:1:\n  > 41\n  | Make it 42") {
		p.Errorf("the agent heard %q", heard)
	}
	p.click("[value=land][aria-disabled=true]", "")
	p.see("#news", "Read the new version first")
	p.click("#standing button", "Show the new version")
	p.see(".code.add", "42")
	p.choose("Since your last look")
	p.see(".code.del", "41")
	p.see(".totals", "0 of 1 read")
	if patch := r.Run("dabs", "diff", "answer", "--since", "last"); !strings.HasSuffix(patch, "-41\n+42") || strings.Contains(patch, "README") {
		p.Errorf("the command line shows %s", patch)
	}
	p.see(".check", "passed unit")
	p.click("[value=land][aria-disabled=false]", "")
	p.photograph("land")
	p.click("dialog button", "Land")
	p.see(".bar .tag", "landed")
	p.seeNo("#standing p")
	if answer := r.Run("git", "show", "main:answer"); answer != "42" {
		p.Errorf("main has the answer %s", answer)
	}
}

// This dabs has no helper beside it, so its page has no highlighting.
func aRangeReachesAStoppedAgent(p tab) {
	r := newTasks(p.T)
	alone := filepath.Join(r.Home, "dabs")
	r.Run("cp", harness.NeedProgram(p, "dabs"), alone)
	r.Run("dabs", "run", "helper", `printf 'if true; then\n\techo\nfi\n' >new.sh`, "--name", "script")
	r.Run("dabs", "stop", "script")
	p.visit(r.serve(alone, "script"))
	p.choose("Not yet committed")
	p.await(`location.search.includes("uncommitted")`)
	p.click(".code.add", "if true")
	p.press("c")
	p.write("Why?")
	p.press("Escape", "Down", "Down", "C")
	p.see(".unsent", "new.sh:1–3")
	p.seeNo(".keyword")
	p.act("Send to the agent")
	p.see("dialog", "Resume it, and send this?")
	p.click("dialog button", "Send to the agent")
	p.see("#news", "was sent")
	var heard string
	if !harness.Eventually(func() bool {
		heard, _ = r.Try("dabs", "exec", "script", "cat /tmp/heard")
		return strings.Contains(heard, "On new.sh:1-3:\n  > if true; then\n  > \techo\n  > fi\n  | Why?")
	}) {
		p.Errorf("the agent heard %q", heard)
	}
}

// Outside a repository a task works on a copy, which has no commits.
func landACopy(p tab) {
	r := repository{harness.NewUser(p.T, p.TempDir())}
	r.write(map[string]string{"dabs.yaml": taskSettings, "agent.sh": agentScript, "answer": "0\n"})
	r.Run("dabs", "run", "helper", "echo 42 >answer", "--name", "copy")
	p.visit(r.serve("dabs", "copy"))
	p.see(".code.add", "42")
	p.act("Mark as seen")
	p.see(".needs", "Seen, and waits to be landed")
	p.choose("Since your last look")
	p.see(".note", "Nothing has changed since your last look.")
	p.click("[value=land][aria-disabled=false]", "")
	p.click("dialog button", "Land")
	p.see("#news", "You landed")
	if answer := r.Run("cat", "answer"); answer != "42" {
		p.Errorf("the folder has the answer %s", answer)
	}
}

func compareAttempts(p tab) {
	r := newTasks(p.T)
	r.Run("dabs", "run", "helper", "echo 4$DABS_INDEX >answer; echo more >>README.md; [ $DABS_INDEX = 1 ] || echo x >extra", "--name", "try", "--count", "2")
	if !harness.Eventually(func() bool {
		return strings.Count(r.Run("dabs", "tasks"), "checks passed")+strings.Count(r.Run("dabs", "tasks"), "checks failed") == 2
	}) {
		p.Fatal("the attempts were never checked")
	}
	p.visit(r.serve("dabs", "try-1"))
	p.click("a", "compare 2 attempts")
	p.see(".attempt:nth-child(1)", "checks failed")
	p.see(".attempt:nth-child(2)", "passed")
	p.see(".by-file > :nth-child(1) .code.add", "41")
	p.see(".by-file > :nth-child(2) .code.add", "42")
	p.see(".by-file", "README.md is the same as in try-1")
	p.see(".by-file", "try-1 does not change extra")
	p.audit("attempts")
}
