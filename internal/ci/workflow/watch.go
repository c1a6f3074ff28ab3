package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"unicode"

	"github.com/nektos/act/pkg/runner"
	"github.com/sirupsen/logrus"
)

// A watch is a job's logger, which is the only account that act gives of a
// job's course. It writes the log, and keeps what went wrong.
type watch struct {
	in   *interpreter
	rc   *runner.RunContext
	path string

	mu            sync.Mutex
	processes     *processes
	inStep        bool
	failure       error
	badExpression error
}

func newWatch(in *interpreter, rc *runner.RunContext) *watch {
	w := &watch{in: in, rc: rc, path: os.Getenv("PATH")}
	// Act starts Node for every job, only to learn its path. Until the job is
	// set up it finds none, and settles for whichever is on a step's PATH.
	rc.Env["PATH"] = cmp.Or(rc.GetEnv()["PATH"], w.path)
	_ = os.Unsetenv("PATH")
	return w
}

func (w *watch) close() {
	_ = os.Setenv("PATH", w.path)
	if w.processes != nil {
		w.processes.end()
	}
}

// WithJobLogger implements runner.JobLoggerFactory.
func (w *watch) WithJobLogger() *logrus.Logger {
	logger := logrus.New()
	logger.Out, logger.Formatter = io.Discard, w
	return logger
}

// Format implements logrus.Formatter. Act has masked the message by now.
func (w *watch) Format(entry *logrus.Entry) ([]byte, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if entry.Data["raw_output"] == true {
		w.in.printf("%s", strings.TrimSuffix(entry.Message, "\n"))
		return nil, nil
	}
	message := strings.TrimSpace(strings.TrimLeftFunc(entry.Message, func(r rune) bool { return r > unicode.MaxASCII || r == ' ' }))
	_, ofStep := entry.Data["stage"]
	_, ended := entry.Data["stepResult"]
	_, fromStep := entry.Data["command"]
	switch {
	case !ofStep && ended && w.processes == nil && w.rc.JobContainer != nil:
		_ = os.Setenv("PATH", w.path)
		w.processes = &processes{ExecutionsEnvironment: w.rc.JobContainer, in: w.in, dir: w.rc.JobContainer.ToContainerPath(w.rc.Config.Workdir)}
		w.rc.JobContainer = w.processes
	case fromStep:
		if entry.Level <= logrus.WarnLevel || entry.Data["command"] == "notice" || entry.Data["command"] == "ignored" {
			w.in.printf("%s", message)
		}
	case strings.HasPrefix(message, "Unable to interpolate"):
		// Act goes on with an empty text. Before a step starts, its inputs may just not be there yet.
		if w.inStep {
			w.in.printf("!! %s", message)
			w.badExpression = cmp.Or(w.badExpression, errors.New(firstLine(message)))
		}
	case ofStep && strings.HasPrefix(message, "Run "):
		if w.inStep = true; !isCheckoutDetail(message) {
			w.in.printf("-- %s", firstLine(strings.TrimPrefix(strings.TrimPrefix(message, "Run "), "Main ")))
		}
	case ended:
		w.inStep = false
	case entry.Level <= logrus.WarnLevel:
		w.in.printf("!! %s", message)
		if entry.Level <= logrus.ErrorLevel {
			w.failure = cmp.Or(w.failure, fmt.Errorf("%s: %s", w.stepName(), firstLine(message)))
		}
	}
	return nil, nil
}

func isCheckoutDetail(message string) bool {
	return strings.HasSuffix(message, checkoutShell) ||
		strings.HasPrefix(message, "Run Pre "+checkoutAction) || strings.HasPrefix(message, "Run Post "+checkoutAction)
}

// stepName is the name as written, in which no secret is filled in.
func (w *watch) stepName() string {
	for _, step := range w.rc.Run.Job().Steps {
		if step.ID == w.rc.CurrentStep {
			return firstLine(step.String())
		}
	}
	return "set-up"
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}
