package interpreter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nektos/act/pkg/common"
	"github.com/nektos/act/pkg/exprparser"
	"github.com/nektos/act/pkg/model"
	"github.com/nektos/act/pkg/runner"
	"gopkg.in/yaml.v3"

	"paddock/internal/dim/ci/workflow"
	"paddock/internal/dim/forge"
)

const (
	defaultMinutes  = "60"
	maxCombinations = 256
	ownLabel        = "dim"
	skipped         = "skipped" // as a job's result
)

// A matrix is one combination of a job's values, as act has it.
type matrix = map[string]any

// A fileRun is one workflow being run. Its jobs are driven from here, since
// act's own driver ignores their time limits, and passes those that it cannot run.
type fileRun struct {
	*interpreter
	*file
	config    *runner.Config
	eventJSON string
}

// runFile runs each job once, as the first of the events for which its `if` holds.
// Many workflows skip a job in a pull request because the push has run it.
func (in *interpreter) runFile(ctx context.Context, f *file, events []string) {
	var runs []fileRun
	for _, event := range events {
		runs = append(runs, in.prepare(f, event))
	}
	for _, id := range f.order {
		result := skipped
		for _, r := range runs {
			if result == skipped {
				result = r.runJob(ctx, id)
			}
		}
		f.model.Jobs[id].Result = result
		if result == skipped {
			in.record(workflow.Job{Name: f.model.File + " / " + id, Status: workflow.Skipped})
		}
	}
}

func (in *interpreter) prepare(f *file, event string) fileRun {
	payload, ref := in.payload(event), in.Ref
	if event == workflow.PullRequest {
		ref = fmt.Sprintf("refs/pull/%d/head", in.Review)
	}
	eventJSON, _ := json.Marshal(payload)
	return fileRun{in, f, &runner.Config{
		Actor: in.Actor, EventName: event, DefaultBranch: in.DefaultBranch, Secrets: in.Secrets,
		Workdir: path.Join(in.Scratch, "workspace"), ActionCacheDir: in.Scratch, ActionCache: in.actions,
		Platforms: map[string]string{ownLabel: "-self-hosted"}, NoSkipCheckout: true, LogOutput: true, AutoRemove: true,
		Env: map[string]string{
			"GITHUB_REPOSITORY": payload.Repository.FullName, "GITHUB_REF": ref, "SHA_REF": in.Checkout,
			"GITHUB_RUN_ID": strconv.Itoa(in.Number), "GITHUB_RUN_NUMBER": strconv.Itoa(in.Number),
			"GITHUB_SERVER_URL": forge.WorkspaceOrigin, "GITHUB_API_URL": forge.WorkspaceOrigin + "/api/v1",
		},
	}, string(eventJSON)}
}

func (r fileRun) context(ctx context.Context, id string, values matrix) *runner.RunContext {
	rc := &runner.RunContext{
		Config: r.config, Run: &model.Run{Workflow: r.model, JobID: id}, EventJSON: r.eventJSON,
		StepResults: map[string]*model.StepResult{}, Matrix: values, Name: id, JobName: id,
	}
	rc.ExprEval = rc.NewExpressionEvaluator(ctx)
	return rc
}

// runJob runs each combination in turn, and returns the result that `needs` sees.
func (r fileRun) runJob(ctx context.Context, id string) string {
	job, name := r.model.Jobs[id], r.model.File+" / "+id
	wanted, err := runner.EvalBool(ctx, r.context(ctx, id, nil).ExprEval, job.If.Value, exprparser.DefaultStatusCheckSuccess)
	switch {
	case err != nil:
		err = r.errorAt(&job.If, "%v", err)
	case !wanted:
		return skipped
	default:
		err = r.unsupported(id)
	}
	var combinations []matrix
	if err == nil {
		combinations, err = r.combinations(ctx, id)
	}
	if err != nil {
		r.record(workflow.Job{Name: name, Status: workflow.Failed, Detail: err.Error()})
		return "failure"
	}
	result, template, outputs := "success", *job, map[string]string{}
	for _, values := range combinations {
		name := name + r.describe(id, values)
		if result == "failure" && job.Strategy.FailFast {
			r.record(workflow.Job{Name: name, Status: workflow.Cancelled, Detail: "another combination failed"})
			continue
		}
		// Act writes what it evaluates into the job.
		*job = template
		job.If, job.Outputs, job.Steps = yaml.Node{Value: "always()"}, maps.Clone(template.Outputs), nil
		for _, step := range template.Steps {
			job.Steps = append(job.Steps, r.actions.pin(*step))
		}
		rc := r.context(ctx, id, values)
		tolerated := r.setting(ctx, rc, "continue-on-error") == "true"
		r.printf("== %s", name)
		ran, err := r.runCombination(ctx, rc)
		outcome := outcomeOf(name, ran || err == nil && onlyChecksOut(template.Steps), tolerated, err)
		r.record(outcome)
		if outcome.Status == workflow.Failed {
			result = "failure"
		}
		for key, value := range job.Outputs {
			outputs[key] = cmp.Or(value, outputs[key])
		}
	}
	job.Outputs = outputs
	return result
}

// outcomeOf passes only a job that ran something: one that did not has checked nothing.
func outcomeOf(name string, ran, tolerated bool, err error) workflow.Job {
	if err != nil && !tolerated {
		return workflow.Job{Name: name, Status: workflow.Failed, Detail: err.Error()}
	}
	job := workflow.Job{Name: name, Status: workflow.Passed}
	if !ran {
		job.Status, job.Detail = workflow.Skipped, "no step ran a command"
	}
	if err != nil {
		job.Detail = "continues on error: " + err.Error()
	}
	return job
}

// onlyChecksOut reports whether a job was written to do nothing but check out.
func onlyChecksOut(steps []*model.Step) bool {
	return !slices.ContainsFunc(steps, func(step *model.Step) bool {
		return step.If.Value != "" || !strings.HasPrefix(step.Uses, "actions/checkout@")
	})
}

// describe gives a combination's values in the order that their keys are written.
func (r fileRun) describe(id string, values matrix) string {
	written := r.model.Jobs[id].Strategy
	if written == nil {
		return ""
	}
	var parts []string
	values = maps.Clone(values)
	for _, mapping := range append([]*yaml.Node{&written.RawMatrix}, items(child(&written.RawMatrix, "include"))...) {
		for key := range pairs(mapping) {
			if value, found := values[key.Value]; found {
				text, isText := value.(string)
				if !isText {
					encoded, _ := json.Marshal(value)
					text = string(encoded)
				}
				parts = append(parts, text)
				delete(values, key.Value)
			}
		}
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

func (r fileRun) setting(ctx context.Context, rc *runner.RunContext, key string) string {
	if node := child(r.root, "jobs", rc.Run.JobID, key); node != nil {
		return rc.ExprEval.Interpolate(ctx, node.Value)
	}
	return ""
}

func (r fileRun) combinations(ctx context.Context, id string) ([]matrix, error) {
	job, at := r.model.Jobs[id], child(r.root, "jobs", id, "strategy", "matrix")
	if at == nil {
		return []matrix{nil}, nil
	}
	// Decoded here first, because act ends the process on a matrix of the wrong shape.
	var shape struct {
		Include, Exclude []matrix
		Values           map[string][]yaml.Node `yaml:",inline"`
	}
	err := r.context(ctx, id, nil).ExprEval.EvaluateYamlNode(ctx, &job.Strategy.RawMatrix)
	if err == nil {
		err = job.Strategy.RawMatrix.Decode(&shape)
	}
	if err != nil {
		return nil, r.errorAt(at, "the matrix: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	count := 1
	for key, values := range shape.Values {
		count *= len(values)
		if count == 0 {
			return nil, r.errorAt(at, "the matrix has no value for %s", key)
		} else if count > maxCombinations {
			return nil, r.errorAt(at, "the matrix has over %d combinations", maxCombinations)
		}
	}
	all, err := job.GetMatrixes()
	if err != nil {
		return nil, r.errorAt(at, "%v", err)
	}
	slices.SortStableFunc(all, func(a, b matrix) int { return cmp.Compare(r.describe(id, a), r.describe(id, b)) })
	return all, nil
}

func runsHere(label string) bool {
	label = strings.ToLower(label)
	return label == ownLabel || label == "dim-container-integration" || strings.HasPrefix(label, "ubuntu-")
}

// runCombination also reports whether any step started a program.
func (r fileRun) runCombination(ctx context.Context, rc *runner.RunContext) (ran bool, err error) {
	job, node := rc.Run.Job(), child(r.root, "jobs", rc.Run.JobID)
	err = rc.ExprEval.EvaluateYamlNode(ctx, &job.RawRunsOn)
	if err != nil || !slices.ContainsFunc(job.RunsOn(), runsHere) {
		return false, r.errorAt(child(node, "runs-on"), "no runner has the label %q: use dim or ubuntu-*", strings.Join(job.RunsOn(), ", "))
	}
	job.RawRunsOn = yaml.Node{Kind: yaml.ScalarNode, Value: ownLabel}
	limit := cmp.Or(r.setting(ctx, rc, "timeout-minutes"), defaultMinutes)
	timeout, err := time.ParseDuration(limit + "m")
	if err != nil || timeout <= 0 {
		return false, r.errorAt(cmp.Or(child(node, "timeout-minutes"), node), "timeout-minutes must be a number above 0, not %q", limit)
	}
	if _, err := exec.LookPath("bash"); err != nil {
		job.Defaults.Run.Shell = cmp.Or(job.Defaults.Run.Shell, r.model.Defaults.Run.Shell, "sh")
	}
	if err := r.makeJobFolder(); err != nil {
		return false, err
	}
	execute, err := rc.Executor()
	if err != nil {
		return false, r.errorAt(node, "%v", err)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	logger := newJobLogger(r.interpreter, rc)
	defer logger.close()
	ctx = runner.WithJobLogger(runner.WithJobLoggerFactory(ctx, logger), rc.Run.JobID, rc.Name, r.config, &rc.Masks, rc.Matrix)
	err = execute(common.WithJobErrorContainer(ctx))
	ran = logger.processes != nil && logger.processes.started
	switch {
	case ctx.Err() != nil:
		return ran, fmt.Errorf("stopped after %v (timeout-minutes)", timeout)
	case err != nil || job.Result != "success":
		return ran, cmp.Or(logger.failure, err, errors.New("it did not finish"))
	}
	return ran, logger.expressionError()
}
