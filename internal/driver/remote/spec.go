package remote

import (
	"path/filepath"
	"runtime"

	"paddock/internal/driver"
	"paddock/internal/net/policy"
	"paddock/internal/sys/wire"
)

// specToSend leaves out what belongs to this machine.
func specToSend(spec driver.Spec, mounts []mount) *boxSpec {
	sent := &boxSpec{
		Host: spec.Image.Host, Architecture: runtime.GOARCH, Env: wire.Texts(spec.Env), Workdir: spec.Workdir, User: spec.User, Network: spec.Network,
		Limits: spec.Limits, Links: spec.Links, GitConfig: spec.GitConfig, Detachable: spec.Detachable, Persistent: spec.Persistent,
		KeepsChanges: spec.KeepsChanges,
	}
	sent.Network.Proxy = policy.Proxy{} // this machine's, and it may hold a password
	for _, m := range mounts {
		m.Source = ""
		sent.Mounts = append(sent.Mounts, m)
	}
	for _, dir := range spec.Image.Layers {
		sent.Layers = append(sent.Layers, driver.LayerKey(dir))
	}
	for _, dir := range spec.Image.Warm {
		sent.Warm = append(sent.Warm, keptKey(dir))
	}
	return sent
}

// specOf undoes specToSend, with what belongs to the agent's machine.
func (a *Agent) specOf(instance string, sent *boxSpec) driver.Spec {
	spec := driver.Spec{
		Ref: a.ref(instance), Image: driver.Image{Host: sent.Host}, Env: wire.Strings(sent.Env), Workdir: sent.Workdir, User: sent.User,
		Network: policy.New(sent.Network.Mode), Limits: sent.Limits, Links: sent.Links, GitConfig: sent.GitConfig,
		Detachable: sent.Detachable, Persistent: sent.Persistent, KeepsChanges: sent.KeepsChanges,
		// Their files travel back to the user's folders, except a workspace's.
		UsersFolders: !sent.Persistent,
	}
	spec.AuthorityCache = filepath.Join(a.Dir, driver.AuthorityCacheName)
	spec.Image.HostCache = filepath.Join(a.Dir, driver.HostCacheName)
	spec.Network.Patterns, spec.Network.Secrets = sent.Network.Patterns, sent.Network.Secrets
	spec.Network.BoxName, spec.Network.Quiet = sent.Network.BoxName, sent.Network.Quiet
	for _, key := range sent.Layers {
		spec.Image.Layers = append(spec.Image.Layers, filepath.Join(a.layerPath(key), "root"))
	}
	for _, key := range sent.Warm {
		spec.Image.Warm = append(spec.Image.Warm, filepath.Join(a.layerPath(key), "root"))
	}
	for i, m := range sent.Mounts {
		spec.Mounts = append(spec.Mounts, driver.Mount{Source: filepath.Join(a.Dir, mountPath(instance, i)), Target: m.Target, ReadOnly: m.Tree.ReadOnly})
	}
	return spec
}
