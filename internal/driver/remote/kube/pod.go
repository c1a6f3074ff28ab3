package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"paddock/internal/driver"
	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
)

const (
	containerName = "box"
	volumeName    = "dabs"
	boxLabel      = "dabs/box"
	// AgentDir is the Pod's one volume, which outlasts a restart of its container.
	AgentDir = "/.dabs"
	// podVariable tells the agent that it is in a Pod of ours.
	podVariable = "DABS_POD"
	// idle is the container's first process. A shell that waits also reaps orphans.
	idle = `trap "exit 0" TERM; while :; do sleep 86400 & wait; done`
)

// An object is a piece of a manifest, which is only ever written.
type object = map[string]any

// hostname makes an instance's name a DNS label, and keeps its unique end.
func hostname(ref driver.Ref) string {
	const longest = 56
	name := strings.NewReplacer(".", "-", "_", "-").Replace(strings.ToLower(ref.Instance))
	return strings.TrimLeft(name[max(0, len(name)-longest):], "-")
}

func podName(ref driver.Ref) string { return "dabs-" + hostname(ref) }

func labelsOf(ref driver.Ref) map[string]string {
	return map[string]string{"app.kubernetes.io/managed-by": "dabs", boxLabel: hostname(ref)}
}

// numericUser reads UID[:GID]. A user's group is its number again.
func numericUser(user string) (uid, gid uint64, ok bool) {
	name, group, _ := strings.Cut(strings.ReplaceAll(user, "root", "0"), ":")
	uid, uidErr := strconv.ParseUint(name, 10, 31)
	gid, gidErr := strconv.ParseUint(cmp.Or(group, name), 10, 31)
	return uid, gid, uidErr == nil && gidErr == nil
}

// resources always asks for something: a Pod that does not is starved and evicted first.
func resources(l cgroup.Limits) object {
	limits, requests := map[string]string{}, map[string]string{"cpu": "25m", "memory": "64Mi"}
	if l.CPUs > 0 {
		limits["cpu"] = fmt.Sprintf("%.0fm", l.CPUs*1000)
	}
	if l.Memory > 0 {
		limits["memory"] = strconv.FormatInt(l.Memory, 10)
	}
	maps.Copy(requests, limits)
	return object{"limits": limits, "requests": requests}
}

// manifest leaves out the box's variables, which the agent is given instead:
// anyone who may list Pods could read them here.
func (t *Transport) manifest(spec driver.Spec, image string, volumes []driver.Mount) object {
	security := object{
		"privileged": false, "allowPrivilegeEscalation": false, "seccompProfile": object{"type": "RuntimeDefault"},
	}
	capabilities := object{"drop": []string{"ALL"}}
	uid, gid, numeric := numericUser(spec.User)
	if numeric {
		maps.Copy(security, object{"runAsUser": uid, "runAsGroup": gid, "runAsNonRoot": uid != 0})
	}
	if uid == 0 {
		// What a package manager needs, all within the baseline Pod security standard.
		capabilities["add"] = []string{"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE", "SETGID", "SETUID"}
	}
	security["capabilities"] = capabilities
	mounts := []object{{"name": volumeName, "mountPath": AgentDir}}
	for _, v := range volumes {
		mounts = append(mounts, object{"name": volumeName, "mountPath": v.Target, "subPath": v.Source, "readOnly": v.ReadOnly})
	}
	pod := object{
		"hostname": hostname(spec.Ref), "automountServiceAccountToken": false, "enableServiceLinks": false,
		// After a kill for memory, only a restarted container can hand over the files.
		"restartPolicy": "Always", "terminationGracePeriodSeconds": 1,
		"volumes": []object{{"name": volumeName, "emptyDir": object{}}},
		"containers": []object{{
			"name": containerName, "image": image, "command": []string{"sh", "-c", idle}, "workingDir": spec.Workdir,
			"env":       []object{{"name": podVariable, "value": "1"}},
			"resources": resources(spec.Limits), "securityContext": security, "volumeMounts": mounts,
		}},
	}
	if t.RuntimeClass != "" {
		pod["runtimeClassName"] = t.RuntimeClass
	}
	return object{"apiVersion": "v1", "kind": "Pod", "spec": pod, "metadata": object{
		"name": podName(spec.Ref), "labels": labelsOf(spec.Ref),
		"annotations": object{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},
	}}
}

type cause struct{ Reason, Message string }

func (c cause) String() string { return strings.TrimSuffix(c.Reason+": "+c.Message, ": ") }

type containerState struct{ Waiting, Running, Terminated *cause }

// A pod is what we read of one.
type pod struct {
	Metadata struct{ Name, UID string }
	Status   struct {
		cause
		Phase, PodIP string
		Conditions   []struct {
			cause
			Type, Status string
		}
		ContainerStatuses []struct{ State, LastState containerState }
	}
}

func (p pod) hasEnded() bool { return p.Status.Phase == "Failed" || p.Status.Phase == "Succeeded" }

func (p pod) container() (now, last containerState) {
	for _, c := range p.Status.ContainerStatuses {
		return c.State, c.LastState
	}
	return now, last
}

// problem says why a Pod does not run, if it is more than a matter of time.
func (p pod) problem() string {
	now, last := p.container()
	switch ended := cmp.Or(now.Terminated, last.Terminated); {
	case p.hasEnded():
		return fmt.Sprintf("the Pod %s has ended (%s)", p.Metadata.Name, cmp.Or(p.Status.String(), p.Status.Phase))
	case now.Running != nil:
	case ended != nil && ended.Reason == "OOMKilled":
		return fmt.Sprintf("the memory limit killed the Pod %s, which is starting again: raise memory under the recipe's resources", p.Metadata.Name)
	case ended != nil && ended.Reason == "Completed":
		return fmt.Sprintf("the Pod %s was stopped, and is starting again", p.Metadata.Name)
	case ended != nil:
		return fmt.Sprintf("the Pod %s does not start; its image needs sh and sleep (%s)", p.Metadata.Name, ended)
	case now.Waiting != nil && strings.Contains(now.Waiting.Reason, "Image"):
		return fmt.Sprintf("the Pod %s cannot pull its image (%s)", p.Metadata.Name, now.Waiting)
	case now.Waiting != nil && strings.Contains(now.Waiting.Reason, "Err"):
		return fmt.Sprintf("the Pod %s does not start (%s)", p.Metadata.Name, now.Waiting)
	}
	return ""
}

// pending says why the cluster has not placed a Pod.
func (p pod) pending() string {
	for _, c := range p.Status.Conditions {
		if c.Type == "PodScheduled" && c.Status == "False" {
			return fmt.Sprintf("the Pod %s is pending (%s)", p.Metadata.Name, c.cause)
		}
	}
	return ""
}

func (t *Transport) Provision(ctx context.Context, spec driver.Spec, volumes []driver.Mount) error {
	if spec.Network.Mode != policy.Open {
		if err := t.checkPolicies(ctx, spec.Ref); err != nil {
			return err
		}
	}
	image, err := t.imageOf(ctx, spec)
	if err != nil {
		return err
	}
	if err := t.create(ctx, t.manifest(spec, image, volumes)); err != nil {
		return err
	}
	if err = t.await(ctx, spec.Ref); err == nil {
		t.started.Store(spec.Instance, true)
	}
	return err
}

// create is not interrupted, so that whoever cleans up finds the object.
func (t *Transport) create(ctx context.Context, manifest object) error {
	text, err := json.Marshal(manifest)
	if err == nil {
		_, err = t.run(context.WithoutCancel(ctx), timeout, text, "create", "--validate=false", "--filename=-")
	}
	if err != nil {
		return fmt.Errorf("on the cluster %s: %w", t.Server, err)
	}
	return ctx.Err()
}

// await watches a Pod until it runs. A full cluster may yet make room.
func (t *Transport) await(ctx context.Context, ref driver.Ref) error {
	const longestWait = 10 * time.Minute
	watching, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	var stderr strings.Builder
	watch := t.kubectl(watching, "get", "pod", podName(ref), "--watch", "--output=json", "--output-watch-events")
	watch.Stderr = &stderr
	stdout, err := watch.StdoutPipe()
	if err == nil {
		err = watch.Start()
	}
	if err != nil {
		return err
	}
	stop := func() { cancel(); _ = watch.Wait() }
	defer stop()
	slow := time.AfterFunc(10*time.Second, func() { t.Note(fmt.Sprintf("still waiting for the Pod %s; Ctrl-C gives up", podName(ref))) })
	defer slow.Stop()
	told := ""
	for events := json.NewDecoder(stdout); ; {
		var event struct {
			Type   string
			Object pod
		}
		if events.Decode(&event) != nil {
			break
		}
		p := event.Object
		switch now, _ := p.container(); {
		case event.Type == "DELETED":
			return fmt.Errorf("the Pod %s was deleted before it ran", podName(ref))
		case p.problem() != "":
			return errors.New(p.problem())
		case now.Running != nil:
			return nil
		case p.pending() != "" && p.pending() != told:
			told = p.pending()
			t.Note(told)
		}
	}
	if watching.Err() != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("gave up after %s: %s", longestWait, cmp.Or(told, "the Pod "+podName(ref)+" has not started")))
	}
	stop()
	return fmt.Errorf("lost sight of the Pod %s: %s", podName(ref), lastLine(stderr.String()))
}
