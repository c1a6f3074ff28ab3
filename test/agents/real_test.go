//go:build backends

package network_test

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/net/websocket"

	"paddock/test/harness"
	"paddock/test/testnet"
)

// agentsDir is where .ci/install puts packages from npm.
const agentsDir = "/opt/paddock-npm"

// examplesVariable names a copy of examples/ that an ordinary user can read.
const examplesVariable = "PADDOCK_TEST_EXAMPLES"

func TestBackendAgentsAsOrdinaryUser(t *testing.T) {
	examples, err := os.MkdirTemp("", "paddock-examples-")
	must(t, err)
	defer os.RemoveAll(examples)
	must(t, os.Chmod(examples, 0o755))
	must(t, os.CopyFS(examples, os.DirFS("../../examples")))
	t.Setenv(examplesVariable, examples)
	harness.RerunAsOrdinaryUser(t, harness.WithRange, "TestBackendAgents$")
}

// TestBackendAgents runs the real clients under the recipes in examples/, both
// unattended and on a terminal.
func TestBackendAgents(t *testing.T) {
	harness.NeedProgram(t, "tmux")
	for _, agent := range []string{"claude", "codex"} {
		harness.NeedProgram(t, filepath.Join(agentsDir, "node_modules/.bin", agent))
	}
	examples, err := filepath.Abs(cmp.Or(os.Getenv(examplesVariable), "../../examples"))
	must(t, err)
	params := scripts("testdata/agents")
	// "example NAME" starts the stand-in API, and writes the example with that
	// as its host and the installed client in place of its image.
	params.Cmds["example"] = func(ts *testscript.TestScript, _ bool, args []string) {
		listener, err := testnet.Listen(":0")
		ts.Check(err)
		ts.Defer(func() { _ = listener.Close() })
		go testnet.ServeTLS(listener, standIn(ts.Getenv("WORK")+"/api.log"))
		url := "https://api.one.test:" + portOf(listener)
		text := ts.ReadFile(filepath.Join(examples, args[0], "dabs.yaml"))
		for from, to := range map[string]string{
			`api\.\w+\.com`: "api.one.test", `image: .*`: "image: shell", `user: node`: `user: "1000"`,
			`env:\n`: "env:\n      PATH: /agents/node_modules/.bin:/usr/local/bin:/usr/bin:/bin\n      ANTHROPIC_BASE_URL: " + url + "\n",
			// With -c in its place, Codex would start in another way than it does for users.
			`FIRST_SETTINGS: >-\n`: "${0}        openai_base_url=\"" + url + "/v1\"\n",
			`sources:\n`:           "sources:\n      - {mount: " + agentsDir + ", path: /agents, ro: true}\n",
		} {
			text = regexp.MustCompile(from).ReplaceAllString(text, to)
		}
		ts.Check(os.WriteFile(ts.MkAbs("dabs.yaml"), []byte(text), 0o644))
	}
	params.Cmds["terminal"] = terminal
	testscript.Run(t, params)
}

// terminal is a person's, played by a tmux of the script's own:
//
//	terminal open TEXT      start shell text in a new one, and show its exit status after it
//	terminal shows REGEXP   wait until the screen has it
//	terminal type TEXT      type it, wait until it is on the screen, and press Enter
func terminal(ts *testscript.TestScript, _ bool, args []string) {
	verb, text := args[0], args[1]
	if verb == "open" {
		// Each has a server of its own, so that an earlier screen cannot pass for this one.
		ts.Setenv("TERMINAL_SOCKET", ts.Getenv("WORK")+"/"+rand.Text()[:6])
	}
	socket := ts.Getenv("TERMINAL_SOCKET")
	tmux := func(args ...string) error {
		return ts.Exec("tmux", append([]string{"-u", "-f", os.DevNull, "-S", socket}, args...)...)
	}
	await := func(pattern string) {
		var screen string
		shown := harness.Eventually(func() bool {
			time.Sleep(100 * time.Millisecond)
			screen, _ = harness.Stdout(exec.Command("tmux", "-u", "-S", socket, "capture-pane", "-p"))
			return regexp.MustCompile("(?m)" + pattern).MatchString(screen)
		})
		ts.Logf("%s", strings.TrimSpace(screen))
		if !shown {
			ts.Fatalf("the terminal never showed %s", pattern)
		}
	}
	switch verb {
	case "open":
		ts.Check(tmux("new-session", "-d", "-x", "120", "-y", "40", "sh", "-c", text+`; echo "exit status $?"; read -r _`))
		ts.Defer(func() { _ = exec.Command("tmux", "-S", socket, "kill-server").Run() })
	case "shows":
		await(text)
	case "type":
		ts.Check(tmux("send-keys", "-l", text))
		await(regexp.QuoteMeta(text))
		// An Enter that comes at once is taken for a part of pasted text.
		time.Sleep(300 * time.Millisecond)
		ts.Check(tmux("send-keys", "Enter"))
	default:
		ts.Fatalf("a terminal cannot %s", verb)
	}
}

// standIn speaks just enough of both APIs to give one answer, and only for the real key.
func standIn(log string) http.HandlerFunc {
	const answer = "the stand-in answers"
	messages := []string{
		`{"type":"message_start","message":{"id":"msg_1","type":"message","role":"assistant","model":"m","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"` + answer + `"}}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":1}}`,
		`{"type":"message_stop"}`,
	}
	responses := []string{
		`{"type":"response.created","response":{"id":"resp_1"}}`,
		`{"type":"response.output_item.done","item":{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":"` + answer + `"}]}}`,
		`{"type":"response.completed","response":{"id":"resp_1"}}`,
	}
	return func(w http.ResponseWriter, r *http.Request) {
		genuine := r.Header.Get("X-Api-Key") == realKey || r.Header.Get("Authorization") == "Bearer "+realKey
		appendLine(log, r.URL.Path, genuine, r.Header.Get("Upgrade"))
		switch {
		case !genuine:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/v1/messages":
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "text/event-stream")
			for _, event := range messages {
				fmt.Fprintf(w, "event: %s\ndata: %s\n\n", strings.Split(event, `"`)[3], event)
				w.(http.Flusher).Flush()
			}
		case r.URL.Path == "/v1/responses" && r.Header.Get("Upgrade") != "":
			websocket.Server{Handler: func(socket *websocket.Conn) {
				for request := ""; websocket.Message.Receive(socket, &request) == nil; {
					for _, event := range responses {
						_ = websocket.Message.Send(socket, event)
					}
				}
			}}.ServeHTTP(w, r)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}
}
