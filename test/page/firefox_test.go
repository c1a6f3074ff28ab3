//go:build backends

package page_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/websocket"

	"paddock/test/harness"
)

// By default it has the stories that lean most on a browser's layout and input.
func TestBackendFirefox(t *testing.T) {
	names := []string{"ReadCommentAndMerge", "ADoubleClickDoesOneThing", "LongNamesFitAPhone", "ManyFilesByKeyboard", "TextStaysText"}
	if os.Getenv("PADDOCK_ALL_STORIES") != "" {
		names = nil
	}
	runStories(t, startFirefox(t), names...)
}

// A firefoxTab is driven by WebDriver BiDi, which Firefox speaks by itself.
type firefoxTab struct {
	socket  *websocket.Conn
	context string
	lastID  int
}

// Firefox calls home when it starts. All but loopback goes to a proxy that refuses.
const firefoxSettings = `user_pref("network.proxy.type", 1);
user_pref("network.proxy.http", "127.0.0.1");
user_pref("network.proxy.http_port", %[1]s);
user_pref("network.proxy.ssl", "127.0.0.1");
user_pref("network.proxy.ssl_port", %[1]s);
user_pref("network.proxy.failover_direct", false);
user_pref("network.proxy.allow_bypass", false);
user_pref("network.dns.disabled", true);
user_pref("network.connectivity-service.enabled", false);
user_pref("network.captive-portal-service.enabled", false);
`

func startFirefox(t *testing.T) browser {
	p, profile := tab{T: t}, t.TempDir()
	proxy := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(proxy.Close)
	address, err := url.Parse(proxy.URL)
	p.check(err)
	p.check(os.WriteFile(filepath.Join(profile, "user.js"), fmt.Appendf(nil, firefoxSettings, address.Port()), 0o600))

	const origin = "http://127.0.0.1"
	cmd := exec.Command(harness.NeedProgram(t, "firefox-esr"), "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0", "--remote-allow-origins", origin)
	cmd.Env, cmd.SysProcAttr = []string{"HOME=" + profile, "PATH=" + os.Getenv("PATH")}, &syscall.SysProcAttr{Setpgid: true}
	p.check(cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	var server struct {
		Port int `json:"ws_port"`
	}
	if !harness.Eventually(func() bool {
		record, _ := os.ReadFile(filepath.Join(profile, "WebDriverBiDiServer.json"))
		return json.Unmarshal(record, &server) == nil
	}) {
		t.Fatal("Firefox did not start")
	}
	f := new(firefoxTab)
	f.socket, err = websocket.Dial(fmt.Sprintf("ws://127.0.0.1:%d/session", server.Port), "", origin)
	p.check(err)
	_, err = f.call("session.new", `{"capabilities": {}}`)
	p.check(err)
	created, err := f.call("browsingContext.create", `{"type": "tab"}`)
	p.check(err)
	f.context = created.Context
	return f
}

// A firefoxResult has the fields of all the results that are read here.
type firefoxResult struct {
	Context          string
	Data             []byte
	Result           struct{ Value string }
	ExceptionDetails struct{ Text string }
}

func (f *firefoxTab) call(method, params string) (firefoxResult, error) {
	f.lastID++
	if err := f.socket.SetDeadline(time.Now().Add(2 * harness.Patience)); err != nil {
		return firefoxResult{}, err
	}
	err := websocket.Message.Send(f.socket, fmt.Sprintf(`{"id": %d, "method": %q, "params": %s}`, f.lastID, method, params))
	var reply struct {
		ID             int
		Error, Message string
		Result         firefoxResult
	}
	for err == nil && reply.ID != f.lastID {
		err = websocket.JSON.Receive(f.socket, &reply)
	}
	if problem := reply.Error + reply.Message + reply.Result.ExceptionDetails.Text; problem != "" {
		err = errors.New(method + ": " + problem)
	}
	return reply.Result, err
}

// inTab calls a method that takes the tab, and the other parameters in fields.
func (f *firefoxTab) inTab(method, fields string) error {
	_, err := f.call(method, fmt.Sprintf(`{"context": %q, %s}`, f.context, fields))
	return err
}

func asJSON(text string) []byte {
	quoted, _ := json.Marshal(text)
	return quoted
}

func (*firefoxTab) name() string { return "firefox" }

func (f *firefoxTab) visit(url string) error {
	return f.inTab("browsingContext.navigate", fmt.Sprintf(`"url": %s, "wait": "complete"`, asJSON(url)))
}

func (f *firefoxTab) evaluate(expression string) (string, error) {
	reply, err := f.call("script.evaluate", fmt.Sprintf(`{"target": {"context": %q}, "awaitPromise": true, "expression": %s}`, f.context, asJSON(expression)))
	return reply.Result.Value, err
}

// click ends by releasing the mouse, so that the next click is not counted with this one.
func (f *firefoxTab) click(x, y, count int) error {
	actions := fmt.Sprintf(`{"type": "pointerMove", "x": %d, "y": %d}`, x, y)
	for range count {
		actions += `, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}`
	}
	if err := f.inTab("input.performActions", `"actions": [{"type": "pointer", "id": "mouse", "actions": [`+actions+`]}]`); err != nil {
		return err
	}
	_, err := f.call("input.releaseActions", fmt.Sprintf(`{"context": %q}`, f.context))
	return err
}

func (f *firefoxTab) press(key string) error {
	named := map[string]string{"Tab": "\ue004", "Enter": "\ue006", "Escape": "\ue00c", "Down": "\ue015", "End": "\ue010"}
	const stroke, shift = `{"type": "keyDown", "value": %[1]s}, %[2]s {"type": "keyUp", "value": %[1]s}`, "\ue008"
	actions := fmt.Sprintf(stroke, asJSON(cmp.Or(named[key], key)), "")
	if len(key) == 1 && key != strings.ToLower(key) {
		actions = fmt.Sprintf(stroke, asJSON(shift), actions+",")
	}
	return f.inTab("input.performActions", `"actions": [{"type": "key", "id": "keys", "actions": [`+actions+`]}]`)
}

func (f *firefoxTab) resize(width, height int) error {
	return f.inTab("browsingContext.setViewport", fmt.Sprintf(`"viewport": {"width": %d, "height": %d}`, width, height))
}

func (f *firefoxTab) screenshot() ([]byte, error) {
	reply, err := f.call("browsingContext.captureScreenshot", fmt.Sprintf(`{"context": %q}`, f.context))
	return reply.Data, err
}
