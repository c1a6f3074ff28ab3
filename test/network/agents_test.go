//go:build backends

package network_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/net/websocket"

	"paddock/test/harness"
	"paddock/test/testnet"
)

// agentsDir is where .ci/install puts packages from npm.
const agentsDir = "/opt/paddock-npm"

// TestBackendAgents runs the real clients under the recipes in examples/.
func TestBackendAgents(t *testing.T) {
	for _, agent := range []string{"claude", "codex"} {
		harness.NeedProgram(t, filepath.Join(agentsDir, "node_modules/.bin", agent))
	}
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	params := scripts("testdata/agents")
	// "example NAME" starts the stand-in API, and writes the example with that
	// as its host and the installed client in place of its image.
	params.Cmds["example"] = func(ts *testscript.TestScript, _ bool, args []string) {
		listener, err := testnet.Listen(":0")
		ts.Check(err)
		ts.Defer(func() { _ = listener.Close() })
		go testnet.ServeTLS(listener, standIn(ts.Getenv("WORK")+"/api.log"))
		url := "https://api.one.test:" + portOf(listener)
		ts.Setenv("API", url)
		text := ts.ReadFile(filepath.Join(examples, args[0], "dabs.yaml"))
		for from, to := range map[string]string{
			`api\.\w+\.com`: "api.one.test", `image: .*`: "image: shell", `user: node`: `user: "1000"`,
			`env:\n`:     "env:\n      PATH: /agents/node_modules/.bin:/usr/local/bin:/usr/bin:/bin\n      ANTHROPIC_BASE_URL: " + url + "\n",
			`sources:\n`: "sources:\n      - {mount: " + agentsDir + ", path: /agents, ro: true}\n",
		} {
			text = regexp.MustCompile(from).ReplaceAllString(text, to)
		}
		ts.Check(os.WriteFile(ts.MkAbs("dabs.yaml"), []byte(text), 0o644))
	}
	testscript.Run(t, params)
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
