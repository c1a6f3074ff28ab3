package interpreter

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unicode"

	"github.com/nektos/act/pkg/container"
	"github.com/nektos/act/pkg/runner"
	"github.com/sirupsen/logrus"
)

// A jobLogger receives act's log entries for one job, which are the only way that act
// reports a job's progress. It writes our log, and keeps what went wrong.
type jobLogger struct {
	in   *interpreter
	rc   *runner.RunContext
	path string

	mu            sync.Mutex
	processes     *processes
	inStep        bool
	heading       string
	failure       error
	badExpression error
}

func newJobLogger(in *interpreter, rc *runner.RunContext) *jobLogger {
	w := &jobLogger{in: in, rc: rc, path: os.Getenv("PATH")}
	// Act starts Node for every job, only to learn its path. Until the job is
	// set up it finds none, and uses whichever is on a step's PATH.
	rc.Env["PATH"] = cmp.Or(rc.GetEnv()["PATH"], w.path)
	_ = os.Unsetenv("PATH")
	return w
}

func (w *jobLogger) close() {
	_ = os.Setenv("PATH", w.path)
	if w.processes != nil {
		w.processes.end()
	}
}

// WithJobLogger implements runner.JobLoggerFactory.
func (w *jobLogger) WithJobLogger() *logrus.Logger {
	logger := logrus.New()
	logger.Out, logger.Formatter = io.Discard, w
	return logger
}

// Format implements logrus.Formatter. Act has masked the message by now.
func (w *jobLogger) Format(entry *logrus.Entry) ([]byte, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if entry.Data["raw_output"] == true {
		w.printf("%s", strings.ReplaceAll(strings.TrimSuffix(entry.Message, "\n"), lineSeparator, "\n"))
		return nil, nil
	}
	message := strings.TrimSpace(strings.TrimLeftFunc(entry.Message, func(r rune) bool { return r > unicode.MaxASCII || r == ' ' }))
	_, ofStep := entry.Data["stage"]
	_, ended := entry.Data["stepResult"]
	command, fromStep := entry.Data["command"].(string)
	switch {
	case !ofStep && ended && w.processes == nil && w.rc.JobContainer != nil:
		_ = os.Setenv("PATH", w.path)
		if host, isHost := w.rc.JobContainer.(*container.HostEnvironment); isHost {
			w.in.useJobFolder(host)
		}
		w.processes = &processes{ExecutionsEnvironment: w.rc.JobContainer, in: w.in, dir: w.rc.JobContainer.ToContainerPath(w.rc.Config.Workdir)}
		w.rc.JobContainer = w.processes
	case fromStep:
		// Act takes any line that looks like a command for one.
		if !isSilent(command) {
			w.printf("%s", message)
		}
	case strings.HasPrefix(message, "Unable to interpolate"):
		// Act goes on with an empty text. Before a step starts, its inputs may just not be there yet.
		if w.inStep {
			w.printf("!! %s", message)
			w.badExpression = cmp.Or(w.badExpression, errors.New(firstLine(message)))
		}
	case ofStep && strings.HasPrefix(message, "Run "):
		w.begin(firstLine(strings.TrimPrefix(message, "Run ")))
	case message == "Failed but continue next step" && w.processes != nil:
		w.printf("!! continues on error: %v", cmp.Or(w.processes.lastError, errors.New("the step failed")))
	case ended:
		w.inStep = false
	case entry.Level <= logrus.WarnLevel:
		if rest, unread := strings.CutPrefix(message, "failed to read 'action.yml' from action '"); unread && strings.HasPrefix(rest, "./") && strings.HasSuffix(rest, syscall.ENOENT.Error()) {
			action, _, _ := strings.Cut(rest, "'")
			message = action + " has no action.yml: check the path, and that actions/checkout comes first"
		}
		w.printf("!! %s", message)
		if entry.Level <= logrus.ErrorLevel {
			w.failure = cmp.Or(w.failure, fmt.Errorf("%s: %s", w.stepName(), firstLine(message)))
		}
	}
	return nil, nil
}

// isSilent is true of the workflow commands that have nothing to tell a reader.
func isSilent(command string) bool {
	return slices.Contains([]string{
		"set-output", "save-state", "add-mask", "debug", "endgroup", "echo", "add-matcher", "remove-matcher", "stop-commands",
	}, command)
}

// printf logs a line, after the heading of its stage if that is not printed yet.
func (w *jobLogger) printf(format string, args ...any) {
	if w.heading != "" {
		w.in.printf("-- %s", w.heading)
		w.heading = ""
	}
	w.in.printf(format, args...)
}

// begin announces a step. Most stages before and after an action do nothing, so those wait for output.
func (w *jobLogger) begin(stage string) {
	w.inStep, w.heading = true, ""
	if name, isMain := strings.CutPrefix(stage, "Main "); !isMain {
		w.heading = stage
	} else if name != checkoutShell {
		w.in.printf("-- %s", name)
	}
}

// stepName is the name as written, in which no secret is filled in.
func (w *jobLogger) stepName() string {
	for _, step := range w.rc.Run.Job().Steps {
		if step.ID == w.rc.CurrentStep {
			return cmp.Or(firstLine(step.Name), shorten(firstLine(step.String())))
		}
	}
	return "set-up"
}

// expressionError is the first expression that act took for an empty text, as it could not work it out.
func (w *jobLogger) expressionError() error {
	if w.processes == nil {
		return w.badExpression
	}
	return cmp.Or(w.badExpression, w.processes.hashErr)
}

// shorten leaves room for the cause, after a step that is named by its script.
func shorten(script string) string {
	if short := fmt.Sprintf("%.60s", script); short != script {
		return short + "..."
	}
	return script
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}
