package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"paddock/internal/box"
	"paddock/internal/driver"
	"paddock/internal/sys/capped"
)

const (
	usualSeconds = 120
	mostSeconds  = 3600
	longestRead  = 64 << 10
)

// timeLimit reads the argument timeout_seconds. The advice is for one that is too long.
func timeLimit(seconds uint, advice string) (time.Duration, error) {
	if seconds > mostSeconds {
		return 0, fmt.Errorf("timeout_seconds is at most %d: %s", mostSeconds, advice)
	}
	return time.Duration(cmp.Or(seconds, usualSeconds)) * time.Second, nil
}

func (c call) ownBox(id string) (box.Live, error) {
	if _, err := c.own(id); err != nil {
		return box.Live{}, err
	}
	return c.engine.Boxes.Find(id)
}

type execArgs struct {
	Node    string `json:"node" about:"The id of a box, or the name of a task"`
	Command string `json:"command" about:"One line for sh -c"`
	Stdin   string `json:"stdin,omitempty" about:"The command's input"`
	Workdir string `json:"workdir,omitempty" about:"A folder to start in, in place of the box's own"`
	Timeout uint   `json:"timeout_seconds,omitempty" about:"When to kill it: 120 unless given, and at most 3600"`
}

type execResult struct {
	Status   int    `json:"status"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	TimedOut bool   `json:"timed_out,omitempty"`
	// Denied explains a failure: what the network policy has refused the box so far.
	Denied []string `json:"denied,omitempty"`
}

func (c call) exec(args execArgs) (execResult, error) {
	limit, err := timeLimit(args.Timeout, "start a longer job in the background")
	if err != nil {
		return execResult{}, err
	}
	live, err := c.ownBox(args.Node)
	if err != nil {
		return execResult{}, err
	}
	ctx, cancel := context.WithTimeout(c.ctx, limit)
	defer cancel()
	var stdout, stderr excerpt
	status, err := live.Run(ctx, driver.Command{Argv: []string{"sh", "-c", args.Command}, Workdir: args.Workdir},
		driver.Streams{In: strings.NewReader(args.Stdin), Out: &stdout, Err: &stderr})
	outcome := execResult{Status: status, Stdout: stdout.String(), Stderr: stderr.String()}
	if status != 0 {
		outcome.TimedOut, outcome.Denied = errors.Is(ctx.Err(), context.DeadlineExceeded), live.Denied()
	}
	return outcome, err
}

// onFile runs a script as the box's user, so that paths, links and permissions
// mean what they mean to exec. The file is its $1.
func (c call) onFile(id, script, file string, in io.Reader, out io.Writer, more ...string) error {
	if file == "" || strings.ContainsRune(file, 0) {
		return fmt.Errorf("%q is not a path", file)
	}
	live, err := c.ownBox(id)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.ctx, usualSeconds*time.Second)
	defer cancel()
	const regularOnly = `if [ -e "$1" ] && [ ! -f "$1" ]; then echo "it is a folder or a special file" >&2; exit 1; fi; `
	var complaint excerpt
	status, err := live.Run(ctx, driver.Command{Argv: append([]string{"sh", "-c", regularOnly + script, "sh", file}, more...)},
		driver.Streams{In: in, Out: out, Err: &complaint})
	if err == nil && status != 0 {
		err = fmt.Errorf("%s: %s", file, cmp.Or(strings.TrimSpace(complaint.String()), "exit status "+strconv.Itoa(status)))
	}
	return err
}

type readArgs struct {
	Node   string `json:"node" about:"The id of a box, or the name of a task"`
	Path   string `json:"path" about:"Absolute, or from the box's working directory"`
	Offset uint   `json:"offset,omitempty" about:"Bytes to skip: the next_offset of the last call"`
}

type readResult struct {
	Content string `json:"content"`
	Base64  bool   `json:"base64,omitempty"`
	Next    uint   `json:"next_offset,omitempty"`
}

func (c call) readFile(args readArgs) (outcome readResult, err error) {
	// The box's own head may be anything, so the cap is ours.
	read := capped.Head{Limit: longestRead + 1}
	err = c.onFile(args.Node, `exec <"$1" && tail -c "+$2" | head -c "$3"`, args.Path, nil, &read,
		fmt.Sprint(args.Offset+1), strconv.Itoa(read.Limit))
	data := read.Data
	if len(data) > longestRead {
		end := longestRead
		for end > longestRead-utf8.UTFMax && !utf8.RuneStart(data[end]) {
			end--
		}
		data, outcome.Next = data[:end], args.Offset+uint(end)
	}
	outcome.Content, outcome.Base64 = string(data), !utf8.Valid(data)
	if outcome.Base64 {
		outcome.Content = base64.StdEncoding.EncodeToString(data)
	}
	return outcome, err
}

type writeArgs struct {
	Node    string `json:"node" about:"The id of a box, or the name of a task"`
	Path    string `json:"path" about:"Absolute, or from the box's working directory"`
	Content string `json:"content" about:"What the file will hold"`
	Base64  bool   `json:"base64,omitempty" about:"The content is base64"`
	Append  bool   `json:"append,omitempty" about:"Add to the end of the file"`
}

func (c call) writeFile(args writeArgs) (_ map[string]int, err error) {
	data := []byte(args.Content)
	if args.Base64 {
		if data, err = base64.StdEncoding.DecodeString(args.Content); err != nil {
			return nil, fmt.Errorf("content: %w", err)
		}
	}
	script := `{ [ -d "$2" ] || mkdir -p -- "$2"; } && exec cat >`
	if args.Append {
		script += ">"
	}
	err = c.onFile(args.Node, script+`"$1"`, args.Path, bytes.NewReader(data), nil, path.Dir(args.Path))
	return map[string]int{"written": len(data)}, err
}

// excerptEnd is how much an excerpt keeps of each end.
const excerptEnd = 16 << 10

// An excerpt keeps the start and the end of output that may be endless: a
// model has room for little, and a build's error comes last.
type excerpt struct {
	head, tail []byte
	dropped    int
}

func (e *excerpt) Write(data []byte) (int, error) {
	fits := min(len(data), excerptEnd-len(e.head))
	e.head, e.tail = append(e.head, data[:fits]...), append(e.tail, data[fits:]...)
	if over := len(e.tail) - excerptEnd; over > 0 {
		e.tail, e.dropped = e.tail[over:], e.dropped+over
	}
	return len(data), nil
}

func (e *excerpt) String() string {
	if e.dropped == 0 {
		return string(e.head) + string(e.tail)
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", e.head, e.dropped, e.tail)
}
