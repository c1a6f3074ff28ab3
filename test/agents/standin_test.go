//go:build backends

package agents_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"paddock/internal/sys/filetree"

	"golang.org/x/net/websocket"
)

// A standIn speaks just enough of three makers' APIs, and only for the real key
// or a token that it gave out. Its model knows only cues, which are words that start with say-:
//
//	say-hold   wait until the file "release" exists
//	say-work   run the shell text in the file "work"
//	say-ask    ask the user a question; Codex's tool for that does not wait, so then wait for the file "answered"
//
// After the last cue it answers "heard" and every cue so far, which shows what the conversation holds.
type standIn struct {
	// dir has those files, and gets api.log and, with each request whole, requests.log.
	dir    string
	logins loginServer
}

// A reply is a text, or else a call of a tool.
type reply struct{ text, tool, callID string }

type object = map[string]any

const question = "Which colour should it be?"

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.logins.serve(w, r) {
		appendLine(s.dir, "api.log", r.URL.Path+" login")
		return
	}
	key := r.Header.Get("X-Api-Key") + r.Header.Get("X-Goog-Api-Key") + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	genuine := key == realKey || s.logins.gave(key)
	appendLine(s.dir, "api.log", fmt.Sprint(r.URL.Path, " ", genuine, " ", r.Header.Get("Upgrade")))
	body, _ := io.ReadAll(r.Body)
	switch {
	case !genuine:
		w.WriteHeader(http.StatusUnauthorized)
	case strings.HasSuffix(r.URL.Path, "/messages"):
		stream(w, s.anthropic(s.reply(r, string(body)), string(body)))
	case strings.HasSuffix(r.URL.Path, "/responses") && r.Header.Get("Upgrade") != "":
		websocket.Server{Handler: s.converse}.ServeHTTP(w, r)
	case strings.HasSuffix(r.URL.Path, ":streamGenerateContent"):
		stream(w, []object{s.gemini(s.reply(r, string(body)))})
	case strings.HasSuffix(r.URL.Path, ":generateContent"):
		_, _ = io.WriteString(w, asJSON(s.gemini(reply{text: "{}"})))
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

// converse serves Codex, which sends on a socket only what is new since its last request.
func (s *standIn) converse(socket *websocket.Conn) {
	conversation := ""
	for request := ""; websocket.Message.Receive(socket, &request) == nil; {
		if !strings.Contains(request, `"type":"response.create"`) {
			continue
		}
		if !strings.Contains(request, `"previous_response_id":"`) {
			conversation = ""
		}
		conversation += request
		var answer reply
		if !strings.Contains(request, `"generate":false`) {
			answer = s.reply(socket.Request(), conversation)
		}
		for _, event := range s.openAI(answer) {
			_ = websocket.JSON.Send(socket, event)
		}
	}
}

func (s *standIn) reply(r *http.Request, conversation string) reply {
	appendLine(s.dir, "requests.log", conversation)
	var cues []string
	for _, match := range regexp.MustCompile(`say-([a-z]+)`).FindAllStringSubmatch(conversation, -1) {
		if !slices.Contains(cues, match[1]) {
			cues = append(cues, match[1])
		}
	}
	// Clients also ask for titles and the like, and then offer no shell.
	if len(cues) == 0 || !regexp.MustCompile(`"name":"(?i:bash|exec|exec_command|run_shell_command)"`).MatchString(conversation) {
		return reply{text: "aside"}
	}
	last := cues[len(cues)-1]
	if callID := "call_" + last; (last == "work" || last == "ask") && !strings.Contains(conversation, callID) {
		return reply{tool: last, callID: callID}
	}
	switch {
	case last == "hold":
		s.await(r, "release")
	case last == "ask" && strings.Contains(conversation, "request_user_input_async"):
		s.await(r, "answered")
	}
	return reply{text: "heard " + strings.Join(cues, " ")}
}

func (s *standIn) await(r *http.Request, file string) {
	for r.Context().Err() == nil && filetree.Exists(s.dir) && !filetree.Exists(filepath.Join(s.dir, file)) {
		time.Sleep(50 * time.Millisecond)
	}
}

func (s *standIn) work() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "work"))
	return string(text)
}

// questions are in a form that every client's tool for them takes, with the further fields that it needs.
func questions(fields object) object {
	fields["question"], fields["header"] = question, "Colour"
	fields["options"] = []object{{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cold"}}
	return object{"questions": []object{fields}}
}

func (s *standIn) anthropic(answer reply, request string) []object {
	block, delta, reason := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": answer.text}, "end_turn"
	if answer.tool != "" {
		names, input := `"name":"((?i:bash))"`, object{"command": s.work(), "description": "Work"}
		if answer.tool == "ask" {
			names, input = `"name":"(AskUserQuestion|question)"`, questions(object{"multiSelect": false})
		}
		name := regexp.MustCompile(names + "|$").FindStringSubmatch(request)[1]
		block = object{"type": "tool_use", "id": answer.callID, "name": name, "input": object{}}
		delta, reason = object{"type": "input_json_delta", "partial_json": asJSON(input)}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	return []object{
		{"type": "message_start", "message": object{"id": newID("msg"), "type": "message", "role": "assistant", "model": "m", "content": []object{}, "usage": usage}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": reason}, "usage": usage},
		{"type": "message_stop"},
	}
}

func (s *standIn) openAI(answer reply) []object {
	item := object{"type": "message", "id": newID("msg"), "role": "assistant", "content": []object{{"type": "output_text", "text": answer.text}}}
	switch answer.tool {
	case "work":
		code := "await tools.exec_command(" + asJSON(object{"cmd": s.work()}) + ")"
		item = object{"type": "custom_tool_call", "call_id": answer.callID, "name": "exec", "input": code}
	case "ask":
		asked := object{"questions": []object{{"title": question, "options": []string{"Red", "Blue"}}}}
		item = object{"type": "function_call", "call_id": answer.callID, "name": "request_user_input_async", "arguments": asJSON(asked)}
	}
	response := object{"id": newID("resp")}
	events := []object{{"type": "response.created", "response": response}}
	if answer != (reply{}) {
		events = append(events, object{"type": "response.output_item.done", "item": item})
	}
	return append(events, object{"type": "response.completed", "response": response})
}

func (s *standIn) gemini(answer reply) object {
	part := object{"text": answer.text}
	switch answer.tool {
	case "work":
		part = object{"functionCall": object{"id": answer.callID, "name": "run_shell_command", "args": object{"command": s.work()}}}
	case "ask":
		part = object{"functionCall": object{"id": answer.callID, "name": "ask_user", "args": questions(object{"type": "choice"})}}
	}
	return object{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}}}
}

func stream(w http.ResponseWriter, events []object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if name, named := event["type"]; named {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", asJSON(event))
	}
}

func asJSON(value object) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func newID(kind string) string { return fmt.Sprintf("%s_%d", kind, time.Now().UnixNano()) }
