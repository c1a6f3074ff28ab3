// Package kube runs each box as a Pod, through the user's own kubectl.
package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"paddock/internal/driver"
	"paddock/internal/driver/remote"
)

// A Config is the user's settings for a cluster.
type Config struct {
	Context      string `json:"context,omitempty"`
	Namespace    string `json:"namespace,omitempty"`
	Registry     string `json:"registry,omitempty"`
	RuntimeClass string `json:"runtimeClass,omitempty"`
	// Cluster is the address that Context had when a box was booted.
	Cluster string `json:"cluster,omitempty"`
}

// A Transport is a namespace of a cluster.
type Transport struct {
	Server string // the user's name for it
	Config
	Note func(message string)

	started    sync.Map // the instances whose Pods this process saw start
	publishing sync.Mutex
	published  map[string]string // references, by tag
}

// Pin fills in what kubectl would choose now, so that a box is still found
// after the user has switched context. It contacts nothing.
func Pin(name string, server Config) (Config, error) {
	type config struct {
		Contexts []struct {
			Name    string
			Context struct{ Namespace string }
		}
		Clusters []struct{ Cluster struct{ Server string } }
	}
	c, err := query[config](context.Background(), &Transport{Config: server}, "config", "view", "--minify")
	if err != nil || len(c.Contexts) == 0 || len(c.Clusters) == 0 {
		return server, fmt.Errorf("the server %s has no usable kubectl context: %w", name, cmp.Or(err, errors.New("none is set")))
	}
	server.Context, server.Cluster = c.Contexts[0].Name, c.Clusters[0].Cluster.Server
	server.Namespace = cmp.Or(server.Namespace, c.Contexts[0].Context.Namespace, "default")
	return server, nil
}

func (t *Transport) kubectl(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "kubectl", append([]string{"--context=" + t.Context, "--namespace=" + t.Namespace}, args...)...)
	// Ctrl-C is ours to handle: a Pod half made or half deleted would be left behind.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, time.Second
	return cmd
}

// timeout bounds a request, with kubectl's own repeats of it.
const timeout = 15 * time.Second

func (t *Transport) run(ctx context.Context, limit time.Duration, stdin []byte, args ...string) ([]byte, error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var stderr strings.Builder
	cmd := t.kubectl(limited, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	switch {
	case err == nil || ctx.Err() != nil:
		return stdout, ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("kubectl is not on PATH: install it")
	case limited.Err() != nil:
		return nil, fmt.Errorf("kubectl %s had no answer within %s", args[0], limit)
	}
	return stdout, fmt.Errorf("kubectl %s: %s", args[0], cmp.Or(lastLine(stderr.String()), err.Error()))
}

// lastLine skips kubectl's log of its attempts, which comes before the error.
func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndex(text, "\n")+1:]
}

// query decodes kubectl's answer. No answer is the zero T.
func query[T any](ctx context.Context, t *Transport, args ...string) (answer T, err error) {
	stdout, err := t.run(ctx, timeout, nil, append(args, "--output=json")...)
	if err == nil && len(stdout) > 0 {
		err = json.Unmarshal(stdout, &answer)
	}
	return answer, err
}

func (t *Transport) Check(needs driver.Needs) error {
	switch {
	case needs.FiltersEgress():
		return t.refuse("an egress list", "a NetworkPolicy knows no host names; use open or none, or a server over SSH")
	case needs.Secrets:
		return t.refuse("secrets", "a Pod's traffic does not pass through dabs; use a server over SSH")
	case needs.Limits.Pids > 0:
		return t.refuse("a pids limit", "Kubernetes sets it for a whole node; remove it")
	case needs.Persistent:
		return t.refuse("a persistent box", "a Pod's files go with it")
	case needs.Warm:
		return t.refuse("`setup`", "a Pod's files go with it; run those commands in a Dockerfile, or use a server over SSH")
	case needs.Links:
		return t.refuse("a mount of a repository's subfolder", "use worktree: or copy:")
	case needs.Image != nil:
		return t.checkImage(clusterPulls(*needs.Image), needs.User)
	}
	return nil
}

func (t *Transport) refuse(what, why string) error {
	return fmt.Errorf("%s cannot be enforced on the cluster %s: %s", what, t.Server, why)
}

// Try implements remote.Transport, by asking whether the user may do all that a box takes.
func (t *Transport) Try(ctx context.Context, _ *remote.Driver) error {
	for _, right := range []string{"create pods", "watch pods", "create pods --subresource=exec", "delete pods"} {
		answer, err := t.run(ctx, timeout, nil, append([]string{"auth", "can-i"}, strings.Fields(right)...)...)
		if bytes.HasPrefix(answer, []byte("no")) {
			return fmt.Errorf("you may not %s in the namespace %s: ask the cluster's administrator", right, t.Namespace)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (t *Transport) Route(ref driver.Ref) remote.Route {
	wait := timeout
	if _, isNew := t.started.Load(ref.Instance); isNew {
		wait = remote.LongTimeout // its node is up, but may be busy starting other Pods
	}
	return remote.Route{
		Key: ref.Instance, Folder: AgentDir + "/" + remote.ProgramsName, Mode: remote.PodMode, Timeout: wait,
		Shell: func(script string) *exec.Cmd {
			return t.kubectl(context.Background(), "exec", "--stdin", podName(ref), "--container="+containerName, "--", "sh", "-c", script)
		},
	}
}

// A lostError is a Pod whose files are no more.
type lostError string

func (e lostError) Error() string { return string(e) }
func (lostError) Unwrap() error   { return driver.ErrGone }

func (t *Transport) Explain(ref driver.Ref, failure error) error {
	if errors.Is(failure, remote.ErrSilent) {
		return failure // asking again would double the wait
	}
	p, err := query[pod](context.Background(), t, "get", "pod", podName(ref), "--ignore-not-found")
	switch {
	case err != nil:
		return err
	case p.Metadata.UID == "":
		if now, err := Pin(t.Server, t.Config); err != nil || (t.Cluster != "" && now.Cluster != t.Cluster) {
			return fmt.Errorf("the context %s no longer leads to %s: check KUBECONFIG", t.Context, t.Cluster)
		}
		return lostError(fmt.Sprintf("the Pod %s was deleted or evicted", podName(ref)))
	case p.hasEnded():
		return lostError(p.problem())
	case p.problem() != "":
		return errors.New(p.problem())
	}
	return failure
}

// Release implements remote.Provisioner. A Pod's NetworkPolicy goes with it.
func (t *Transport) Release(ref driver.Ref) error {
	_, err := t.run(context.Background(), 3*timeout, nil, "delete", "pod", podName(ref), podName(peerOf(ref)), "--ignore-not-found")
	return err
}
