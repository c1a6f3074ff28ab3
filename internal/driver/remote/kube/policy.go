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

// witnessOf is a second Pod, which a box's own must be unable to reach.
func witnessOf(ref driver.Ref) driver.Ref { return driver.Ref{Instance: ref.Instance + "-w"} }

// Confine implements remote.Site. Every cluster accepts a NetworkPolicy and many
// ignore it, so before anything runs in the Pod, the policy must be seen to cut
// a connection that worked without it.
func (s *Site) Confine(ctx context.Context, d *remote.Driver, spec driver.Spec) error {
	if spec.Network.Mode == policy.Open {
		return nil
	}
	witness := driver.Spec{Ref: witnessOf(spec.Ref), Image: spec.Image, User: spec.User, Network: policy.Policy{Mode: policy.Open}}
	witness.Dir = spec.Dir
	defer s.run(context.WithoutCancel(ctx), patience, nil, "delete", "pod", podName(witness.Ref), "--ignore-not-found", "--wait=false") //nolint:errcheck // Release tries again
	address, err := s.startWitness(ctx, d, witness)
	if err != nil {
		return err
	}
	if seen, err := awaitReach(ctx, d, spec.Ref, address, true); err != nil {
		return err
	} else if !seen {
		return s.refuse("egress: none", "its Pods cannot reach each other, so there is no way to see that a NetworkPolicy works")
	}
	if err := s.denyAll(ctx, spec.Ref); err != nil {
		return err
	}
	if seen, err := awaitReach(ctx, d, spec.Ref, address, false); err != nil {
		return err
	} else if !seen {
		return s.refuse("egress: none", "it accepts a NetworkPolicy but does not enforce it; give it a network plugin that does, or use a server over SSH")
	}
	// A witness that has died proves nothing.
	if alive, err := d.Reaches(ctx, witness.Ref, address); err != nil || !alive {
		return s.refuse("egress: none", "the Pod that checks the NetworkPolicy has ended; try again")
	}
	return nil
}

func (s *Site) startWitness(ctx context.Context, d *remote.Driver, witness driver.Spec) (address string, err error) {
	if err := s.Provide(ctx, witness, nil); err != nil {
		return "", err
	}
	p, err := query[pod](ctx, s, nil, "get", "pod", podName(witness.Ref))
	if err != nil {
		return "", err
	}
	port, err := d.Listen(ctx, witness.Ref)
	return net.JoinHostPort(p.Status.PodIP, strconv.Itoa(int(port))), err
}

// awaitReach reports whether a Pod's reach comes to be as wanted, twice in a row.
func awaitReach(ctx context.Context, d *remote.Driver, ref driver.Ref, address string, want bool) (bool, error) {
	inARow := 0
	for deadline := time.Now().Add(10 * time.Second); inARow > 0 || time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		reaches, err := d.Reaches(ctx, ref, address)
		if err != nil {
			return false, err
		} else if inARow++; reaches != want {
			inARow = 0
		} else if inARow == 2 {
			return true, nil
		}
	}
	return false, nil
}

func (s *Site) denyAll(ctx context.Context, ref driver.Ref) error {
	p, err := query[pod](ctx, s, nil, "get", "pod", podName(ref))
	if err != nil {
		return err
	}
	return s.create(ctx, object{
		"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
		"metadata": object{
			"name": podName(ref), "labels": labelsOf(ref),
			"ownerReferences": []object{{"apiVersion": "v1", "kind": "Pod", "name": podName(ref), "uid": p.Metadata.UID}},
		},
		"spec": object{"podSelector": object{"matchLabels": labelsOf(ref)}, "policyTypes": []string{"Ingress", "Egress"}},
	})
}

// checkPolicies refuses a policy that may allow the Pod some egress: policies add up.
func (s *Site) checkPolicies(ctx context.Context, ref driver.Ref) error {
	type policies struct {
		Items []struct {
			Metadata struct{ Name string }
			Spec     struct {
				PodSelector struct{ MatchLabels map[string]string }
				Egress      []struct{}
			}
		}
	}
	all, err := query[policies](ctx, s, nil, "get", "networkpolicies")
	for _, policy := range all.Items {
		applies := len(policy.Spec.Egress) > 0
		for key, value := range policy.Spec.PodSelector.MatchLabels {
			applies = applies && labelsOf(ref)[key] == value
		}
		if applies {
			return s.refuse("egress: none", "its NetworkPolicy "+policy.Metadata.Name+" would let the Pod out; use a namespace without it")
		}
	}
	return err
}
