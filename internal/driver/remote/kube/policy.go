package kube

import (
	"context"
	"net"
	"strconv"
	"time"

	"paddock/internal/driver"
	"paddock/internal/driver/remote"
	"paddock/internal/net/policy"
)

// peerOf is a second Pod, which a box's own must be unable to reach.
func peerOf(ref driver.Ref) driver.Ref { return driver.Ref{Instance: ref.Instance + "-w"} }

// Confine implements remote.Provisioner. Every cluster accepts a NetworkPolicy and many
// ignore it, so before anything runs in the Pod, the policy must be seen to cut
// a connection that worked without it.
func (t *Transport) Confine(ctx context.Context, d *remote.Driver, spec driver.Spec) error {
	if spec.Network.Mode == policy.Open {
		return nil
	}
	peer := driver.Spec{Ref: peerOf(spec.Ref), Image: spec.Image, User: spec.User, Network: policy.Policy{Mode: policy.Open}}
	peer.Dir = spec.Dir
	defer t.run(context.WithoutCancel(ctx), timeout, nil, "delete", "pod", podName(peer.Ref), "--ignore-not-found", "--wait=false") //nolint:errcheck // Release tries again
	address, err := t.startPeer(ctx, d, peer)
	if err != nil {
		return err
	}
	const isolated = "its Pods cannot reach each other, so there is no way to see that a NetworkPolicy works"
	if err := t.awaitConnectivity(ctx, d, spec.Ref, address, true, isolated); err != nil {
		return err
	}
	if err := t.denyAll(ctx, spec.Ref); err != nil {
		return err
	}
	const ignored = "it accepts a NetworkPolicy but does not enforce it; give it a network plugin that does, or use a server over SSH"
	if err := t.awaitConnectivity(ctx, d, spec.Ref, address, false, ignored); err != nil {
		return err
	}
	// A peer that has died proves nothing.
	if alive, err := d.CanConnect(ctx, peer.Ref, address); err != nil || !alive {
		return t.refuse("egress: none", "the Pod that checks the NetworkPolicy has ended; try again")
	}
	return nil
}

func (t *Transport) startPeer(ctx context.Context, d *remote.Driver, peer driver.Spec) (address string, err error) {
	if err := t.Provision(ctx, peer, nil); err != nil {
		return "", err
	}
	p, err := query[pod](ctx, t, "get", "pod", podName(peer.Ref))
	if err != nil {
		return "", err
	}
	port, err := d.Listen(ctx, peer.Ref)
	return net.JoinHostPort(p.Status.PodIP, strconv.Itoa(int(port))), err
}

// awaitConnectivity refuses the box with the given reason unless, within a few seconds,
// its attempts to connect to an address give the wanted result twice in a row.
func (t *Transport) awaitConnectivity(ctx context.Context, d *remote.Driver, ref driver.Ref, address string, want bool, reason string) error {
	inARow := 0
	for deadline := time.Now().Add(10 * time.Second); inARow > 0 || time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		connects, err := d.CanConnect(ctx, ref, address)
		if err != nil {
			return err
		}
		if connects != want {
			inARow = 0
			continue
		}
		inARow++
		if inARow == 2 {
			return nil
		}
	}
	return t.refuse("egress: none", reason)
}

func (t *Transport) denyAll(ctx context.Context, ref driver.Ref) error {
	p, err := query[pod](ctx, t, "get", "pod", podName(ref))
	if err != nil {
		return err
	}
	return t.create(ctx, object{
		"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
		"metadata": object{
			"name": podName(ref), "labels": labelsOf(ref),
			"ownerReferences": []object{{"apiVersion": "v1", "kind": "Pod", "name": podName(ref), "uid": p.Metadata.UID}},
		},
		"spec": object{"podSelector": object{"matchLabels": labelsOf(ref)}, "policyTypes": []string{"Ingress", "Egress"}},
	})
}

// checkPolicies refuses a policy that may allow the Pod some egress: policies add up.
func (t *Transport) checkPolicies(ctx context.Context, ref driver.Ref) error {
	type policies struct {
		Items []struct {
			Metadata struct{ Name string }
			Spec     struct {
				PodSelector struct{ MatchLabels map[string]string }
				Egress      []struct{}
			}
		}
	}
	all, err := query[policies](ctx, t, "get", "networkpolicies")
	for _, policy := range all.Items {
		applies := len(policy.Spec.Egress) > 0
		for key, value := range policy.Spec.PodSelector.MatchLabels {
			applies = applies && labelsOf(ref)[key] == value
		}
		if applies {
			return t.refuse("egress: none", "its NetworkPolicy "+policy.Metadata.Name+" would let the Pod out; use a namespace without it")
		}
	}
	return err
}
