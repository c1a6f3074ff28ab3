package ship

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/test/harness"
)

// An agent is the official client, connected to a dabs mcp of its own.
type agent struct {
	user
	*mcp.ClientSession
}

type args = map[string]any

// A reply has the fields of every tool's result.
type reply struct {
	ID, Place, Workdir, Branch, Stdout, Stderr, Content, Diff string

	Status, Changed int
	TimedOut        bool `json:"timed_out"`
	Base64          bool
	Next            int `json:"next_offset"`
	Removed, Kept   []string
	Risks           []struct{ Path string }
	Nodes           []struct{ ID, State string }
	Recipes         []struct{ Name, Refused string }
}

func (u user) agent(flags ...string) agent {
	u.Helper()
	return u.connect(u.Command(append([]string{"dabs", "mcp"}, flags...)...))
}

func (u user) connect(server *exec.Cmd) agent {
	u.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	transport := &mcp.CommandTransport{Command: server, TerminateDuration: harness.Patience}
	session, err := client.Connect(u.Context(), transport, nil)
	u.Check(err)
	u.Cleanup(func() { _ = session.Close() })
	return agent{u, session}
}

func (a agent) try(tool string, arguments args) (text string, failed bool) {
	a.Helper()
	result, err := a.CallTool(a.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	a.Check(err)
	if !result.IsError && result.StructuredContent == nil {
		a.Fatalf("%s gave no structured content", tool)
	}
	return result.Content[0].(*mcp.TextContent).Text, result.IsError
}

func (a agent) call(tool string, arguments args) reply {
	a.Helper()
	return resultOf[reply](a, tool, arguments)
}

func resultOf[T any](a agent, tool string, arguments args) (r T) {
	a.Helper()
	text, failed := a.try(tool, arguments)
	if failed {
		a.Fatalf("%s %.200v: %s", tool, arguments, text)
	}
	a.Check(json.Unmarshal([]byte(text), &r))
	return r
}

func (a agent) refused(tool string, arguments args, why string) {
	a.Helper()
	if text, failed := a.try(tool, arguments); !failed || !strings.Contains(text, why) {
		a.Fatalf("%s %v gave %q, want a refusal with %q", tool, arguments, text, why)
	}
}

func (a agent) exec(node, command string) reply {
	a.Helper()
	return a.call("exec", args{"node": node, "command": command})
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %.300v, want %.300v", got, want)
	}
}

func TestMCPDoesATask(t *testing.T) {
	a := newUser(t).agent()
	listed, err := a.ListTools(t.Context(), nil)
	a.Check(err)
	var names []string
	for _, tool := range listed.Tools {
		names = append(names, tool.Name)
	}
	equal(t, strings.Join(names, " "), "list_recipes list_nodes boot exec read_file write_file diff fork remove port run tasks send wait screen logs stop resume")
	a.Check(a.Ping(t.Context(), nil))

	box := a.call("boot", args{"recipe": "wtbox", "name": "first"})
	equal(t, box.ID+" "+box.Workdir, "first /work")
	equal(t, a.call("read_file", args{"node": "first", "path": "README"}).Content, "hello\n")
	a.call("write_file", args{"node": "first", "path": "src/a b.txt", "content": "one <&>\n"})
	a.call("write_file", args{"node": "first", "path": ".envrc", "content": ""})
	equal(t, a.exec("first", "git add src && git commit -qm Add").Status, 0)
	diff := a.call("diff", args{"node": "first"})
	contains(t, diff.Diff, "+one <&>")
	equal(t, diff.Changed, 2)
	equal(t, diff.Risks[0].Path, ".envrc")

	second := a.call("fork", args{"node": "first", "name": "second"})
	equal(t, a.exec("second", "cat src/*; echo two >other").Stdout, "one <&>\n")
	contains(t, a.call("diff", args{"node": second.Place, "stat": true}).Diff, "other", "3 files changed")
	equal(t, len(a.call("list_nodes", nil).Nodes), 4)
	equal(t, a.call("remove", args{"node": "second"}).Removed[0], "second")
	a.call("boot", args{"recipe": "sh", "on": second.Place, "name": "third"})
	equal(t, a.exec("third", "cat other").Stdout, "two\n")

	// The boxes end with the session, and the work waits for a person.
	a.Check(a.Close())
	if listing := a.sh("dabs ls --all"); strings.Contains(listing, "box") {
		t.Fatalf("a box is left:\n%s", listing)
	}
	equal(t, a.sh("ls"), "README\n")
	equal(t, a.sh("dabs land --yes "+box.Place+" >&2; cat src/*"), "one <&>\n")
}

func TestMCPCommandsAndFiles(t *testing.T) {
	a := newUser(t).agent()
	a.call("boot", args{"recipe": "scratchbox", "name": "b"})
	r := a.call("exec", args{"node": "b", "command": "cat; pwd >&2; exit 7", "stdin": "in", "workdir": "/tmp"})
	equal(t, r.Stdout+r.Stderr, "in/tmp\n")
	equal(t, r.Status, 7)
	equal(t, a.exec("b", "sleep 1000 & echo left").Stdout, "left\n")
	equal(t, a.call("exec", args{"node": "b", "command": "sleep 1000", "timeout_seconds": 1}).TimedOut, true)
	flood := a.exec("b", "echo first; head -c 20000000 /dev/zero | tr '\\0' x; echo last").Stdout
	contains(t, flood, "first", "bytes left out", "last")
	equal(t, len(flood) < 40000, true)

	// A cancelled call kills its command, and others run beside it.
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = a.CallTool(ctx, &mcp.CallToolParams{Name: "exec", Arguments: args{"node": "b", "command": "echo $$ >/tmp/pid; exec sleep 1000"}})
	}()
	alive := func() bool { return a.exec("b", `kill -0 "$(cat /tmp/pid)"`).Status == 0 }
	equal(t, harness.Eventually(alive), true)
	cancel()
	equal(t, harness.Eventually(func() bool { return !alive() }), true)

	for name, data := range map[string][]byte{
		"-": []byte("dash"), "-n $(x)/'é\n": {}, "text": bytes.Repeat([]byte("日本語"), 20000), "binary": bytes.Repeat([]byte{0, 0xff, 0x80}, 50000),
	} {
		a.call("write_file", args{"node": "b", "path": name, "content": base64.StdEncoding.EncodeToString(data), "base64": true})
		var got []byte
		for more := true; more; {
			r := a.call("read_file", args{"node": "b", "path": name, "offset": len(got)})
			part := []byte(r.Content)
			if equal(t, r.Base64, name == "binary"); r.Base64 {
				part, _ = base64.StdEncoding.DecodeString(r.Content)
			}
			got, more = append(got, part...), r.Next != 0
		}
		equal(t, string(got), string(data))
	}
	a.exec("b", "echo old >run; chmod +x run; ln -s run link; mkfifo pipe; ln -s "+a.Home+"/.gitconfig outside")
	a.call("write_file", args{"node": "b", "path": "link", "content": "echo "})
	a.call("write_file", args{"node": "b", "path": "link", "content": "new", "append": true})
	equal(t, a.exec("b", "./run").Stdout, "new\n")
	a.refused("read_file", args{"node": "b", "path": "outside"}, "outside")
	a.refused("read_file", args{"node": "b", "path": "absent"}, "absent")
	a.refused("read_file", args{"node": "b", "path": "pipe"}, "special file")
	a.refused("write_file", args{"node": "b", "path": "/tmp", "content": ""}, "folder")
	a.refused("write_file", args{"node": "b", "path": "/usr/x", "content": ""}, "Read-only")
	a.refused("write_file", args{"node": "b", "path": "run"}, "content is missing")
	a.refused("write_file", args{"node": "b", "path": "run", "content": "%", "base64": true}, "base64")
	a.refused("exec", args{"node": "b", "command": "true", "timeout_seconds": -1}, "timeout_seconds")
	a.refused("exec", args{"node": "b", "command": "true", "timeout_seconds": 9999}, "at most")
}

func TestMCPBootsOnlyWhatIsAllowed(t *testing.T) {
	u := newUser(t)
	u.Check(os.WriteFile(filepath.Join(u.Dir, "dabs.yaml"), []byte(`recipes:
  keys: {image: shell, sources: [{mount: ~/keys, path: /keys}]}
  part: {image: shell, sources: [{mkmount: src, path: /work}]}
  look: {image: shell, sources: [{mount: ., path: /work, ro: true}]}
`), 0o644))
	u.sh("mkdir ~/keys && cp dabs.yaml ~/keys")
	a := u.agent()
	var refused []string
	for _, r := range a.call("list_recipes", nil).Recipes {
		if r.Refused != "" {
			refused = append(refused, r.Name)
		}
	}
	equal(t, strings.Join(refused, " "), "keys part sh")
	a.refused("boot", args{"recipe": "keys"}, "not trusted")
	a.refused("boot", args{"recipe": "sh"}, "--live")
	a.refused("boot", args{"recipe": u.Home + "/keys"}, "is a path")
	a.refused("boot", args{"recipe": "absent"}, "no recipe")
	u.sh("dabs trust keys")
	a.call("boot", args{"recipe": "keys"})

	live := u.agent("--live")
	live.exec(live.call("boot", args{"recipe": "sh"}).ID, "echo direct >file")
	equal(t, u.sh("cat file"), "direct\n")

	// Started inside a person's worktree, a box would stand on that.
	inside := u
	inside.Dir = strings.TrimSpace(u.sh("dabs recipe wt --name theirs >&2; dabs cd theirs"))
	inside.agent().refused("boot", args{"recipe": "wtbox"}, "--live")
}

func TestMCPActsOnlyOnItsOwn(t *testing.T) {
	u := newUser(t)
	u.sh("dabs recipe wt --name theirs; dabs recipe sh --worktree theirs --no-command --name person; dabs recipe sh --no-command --name idle; dabs rm --keep idle")
	a, other := u.agent("--session", "mine"), u.agent()
	other.call("boot", args{"recipe": "wtbox", "name": "neighbour"})
	box := a.call("boot", args{"recipe": "wtbox", "name": "own"})
	for _, id := range []string{"person", "theirs", "neighbour", "ow", "", "../nodes/own"} {
		for tool, more := range map[string]args{
			"exec": {"command": "true"}, "read_file": {"path": "README"}, "write_file": {"path": "x", "content": ""}, "diff": {}, "fork": {}, "remove": {},
		} {
			more["node"] = id
			a.refused(tool, more, "has made no node")
		}
	}
	a.refused("boot", args{"recipe": "sh", "on": "theirs"}, "has made no node")
	a.refused("boot", args{"recipe": "wtbox", "name": "idle"}, "in use")
	a.refused("fork", args{"node": "own", "name": "idle"}, "in use")

	// Nothing that a person has not seen is discarded.
	a.exec("own", "echo work >file")
	a.refused("remove", args{"node": box.Place}, "nobody has reviewed")
	a.refused("remove", args{"node": box.Place, "force": true}, "unknown field")
	copied := a.call("boot", args{"recipe": "scratchbox"})
	a.exec(copied.ID, "echo work >file")
	a.refused("remove", args{"node": copied.Place}, "nobody has reviewed")
	a.exec(copied.ID, "rm file")
	equal(t, len(a.call("remove", args{"node": copied.Place}).Removed), 2)
	clean := a.call("boot", args{"recipe": "wt"})
	u.sh("dabs recipe sh --no-command --name guest --worktree " + clean.ID)
	a.refused("remove", args{"node": clean.ID}, "guest stands on it")
	for _, tool := range []string{"land", "trust"} {
		if _, err := a.CallTool(t.Context(), &mcp.CallToolParams{Name: tool}); err == nil {
			t.Fatalf("there is a tool %s", tool)
		}
	}

	// A named session finds its box still running.
	a.Check(a.Close())
	equal(t, u.agent("--session", "mine").exec("own", "cat file").Stdout, "work\n")
}

func TestMCPSurvivesBadMessages(t *testing.T) {
	u := newUser(t)
	server := u.Command("dabs", "mcp")
	server.Stdin = strings.NewReader(strings.Join([]string{
		`not JSON`, ``, `[{"id":1,"method":"ping"}]`, `{"id":2}`, `{"id":3,"method":"absent"}`, `{"method":"notifications/absent"}`,
		`{"id":4,"method":"tools/call","params":{"name":"exec","arguments":[]}}`,
		`{"id":"five","method":"initialize","params":{"protocolVersion":"1999-01-01"}}` + "\r",
		`{"id":6,"method":"initialize","params":{"protocolVersion":"2024-11-05"}}`,
	}, "\n"))
	answers := slices.Collect(strings.Lines(harness.Output(t, server)))
	equal(t, len(answers), 7)
	contains(t, strings.Join(answers, ""), `"id":null,"error":{"code":-32700`, `"id":null,"error":{"code":-32600`, `"id":2,"error":{"code":-32600`,
		`"id":3,"error":{"code":-32601`, "must be an object", `"id":"five","result":{"protocolVersion":"2025-11-25"`, `"protocolVersion":"2024-11-05"`)

	server = u.Command("dabs", "mcp")
	server.Stdin = strings.NewReader(strings.Repeat("x", 17<<20))
	said, _ := server.CombinedOutput()
	contains(t, string(said), "over 16 MiB")
}

func TestMCPNotesAreInTheStructuredResult(t *testing.T) {
	u := newUser(t)
	u.Write("dabs.yaml", "recipes: {bare: {image: shell, env: {PATH: /usr/bin}}}")
	a := u.agent()
	result, err := a.CallTool(t.Context(), &mcp.CallToolParams{Name: "boot", Arguments: args{"recipe": "bare"}})
	a.Check(err)
	structured, err := json.Marshal(result.StructuredContent)
	a.Check(err)
	contains(t, string(structured), `"notes":["the recipe's PATH replaces`, `"workdir":"/work"`)
}
