package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/internal/sys/wire"
)

// timeMCP times each tool of one running server, through the official client.
func timeMCP(measure func(string, step) error) error {
	ctx := context.Background()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(ctx, &mcp.CommandTransport{Command: exec.Command("dabs", "mcp")}, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	type arguments = map[string]string
	call := func(tool string, given arguments) func() error {
		return func() error {
			result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: given})
			if err == nil && result.IsError {
				err = fmt.Errorf("%s: %v", tool, result.Content[0])
			}
			return err
		}
	}
	name := func(word string) string { return "mcp-" + word + os.Getenv("S") }
	node, other, place := name("box"), name("other"), name("place")
	if err := inOrder(call("boot", arguments{"recipe": "wt", "name": place}), call("boot", arguments{"recipe": "wtbox", "name": node, "on": place}))(); err != nil {
		return err
	}
	boot, remove := call("boot", arguments{"recipe": "wtbox", "name": other, "on": place}), call("remove", arguments{"node": other})
	for _, t := range []struct {
		tool string
		step
	}{
		{"boot", step{run: boot, after: remove}},
		{"remove", step{before: boot, run: remove}},
		{"fork", step{run: call("fork", arguments{"node": place, "name": other}), after: remove}},
		{"list_recipes", step{run: call("list_recipes", arguments{})}},
		{"list_nodes", step{run: call("list_nodes", arguments{})}},
		{"exec", step{run: call("exec", arguments{"node": node, "command": "true"})}},
		{"write_file", step{run: call("write_file", arguments{"node": node, "path": "note", "content": "text"})}},
		{"read_file", step{run: call("read_file", arguments{"node": node, "path": "note"})}},
		{"diff", step{run: call("diff", arguments{"node": node})}},
	} {
		if err := measure("MCP "+t.tool, t.step); err != nil {
			return err
		}
	}
	return nil
}

// timeAPI times the controller's answers to a workspace.
func timeAPI(measure func(string, step) error) error {
	token, err := output("dim", "exec", os.Getenv("W"), "--", "printenv", "DIM_CONTROLLER_TOKEN")
	if err != nil {
		return err
	}
	client := http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return wire.DialStream(os.Getenv("HOME") + "/.local/state/dim/run/workspace/controller.sock")
	}}}
	for _, path := range []string{"/api", "/api/reviews", "/api/reviews/1", "/api/reviews/1/diff", "/api/ci/runs", "/api/ci/runs/1/log", "/api/urls"} {
		get := func() error {
			request, _ := http.NewRequest(http.MethodGet, "http://controller"+path, nil)
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := client.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
				return fmt.Errorf("GET %s: %s", path, response.Status)
			}
			return err
		}
		if err := measure("GET "+path, step{run: get}); err != nil {
			return err
		}
	}
	return nil
}
