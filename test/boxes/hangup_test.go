package boxes

import (
	"strings"
	"testing"

	"paddock/test/harness"
)

// A shell with job control leaves the command's process group, as do its jobs.
func TestCutOffCommandLeavesNoShell(t *testing.T) {
	for name, cut := range map[string]func(*console){
		"closed": func(c *console) { c.Check(c.master.Close()) },
		"killed": func(c *console) { c.dabs("exec", "b", "kill -KILL $(cat command)") },
	} {
		for doing, keys := range map[string]string{"prompt": "echo wait''ing\n", "job": "sh -c 'echo wait''ing; exec sleep 601'\n"} {
			t.Run(name+"/"+doing, func(t *testing.T) {
				u := newUser(t, "")
				u.dabs("recipe", "sh", "--no-command", "--name", "b")
				c := u.openConsole()
				c.press("dabs exec b 'echo $$ >command; PS1=box\\> sh -i; true'\n")
				c.expect("box>")
				c.press(keys)
				c.expect("waiting")
				cut(c)
				var left string
				if !harness.Eventually(func() bool {
					left = u.dabs("exec", "b", "cat /proc/[0-9]*/cmdline || true")
					return !strings.Contains(left, "sh\x00-i\x00") && !strings.Contains(left, "sleep\x00601")
				}) {
					t.Fatalf("still running: %q", left)
				}
			})
		}
	}
}
