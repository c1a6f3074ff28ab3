//go:build backends

package urls_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"paddock/test/chromium"
	"paddock/test/harness"
	"paddock/test/testnet"
)

// services has the image of devserver, and a container that runs this
// machine's Docker once more, as the shell image shows it.
const services = `cd && mkdir -p site && cp devserver site && cd site
printf 'FROM scratch\nCOPY devserver /\nENTRYPOINT ["/devserver"]\n' >Dockerfile
DOCKER_BUILDKIT=0 docker build -q -t devserver .
cat >compose.yml <<'END'
x-server: &server {image: devserver, pull_policy: never, stop_signal: SIGKILL}
services:
  web: {<<: *server, command: ["${NAME:-composed}", ":80"]}
  pair: {<<: *server, command: [pair, ":80"], scale: 2}
  shy: {<<: *server, command: [shy, "127.0.0.1:80"]}
  bare: {<<: *server, command: [bare, ":8088"], network_mode: host}
END
docker compose up --detach`

const dockerInDocker = `cd ~/site
mkdir -p root/tmp root/run root/etc && for dir in bin sbin lib lib64; do ln -s usr/$dir root/$dir; done
cp /etc/passwd /etc/group root/etc
tar -C root -c . | docker import - parent
docker run -d --name parent --privileged -v /usr:/usr:ro -v /etc/alternatives:/etc/alternatives:ro -v /var/lib/docker -e PATH=/usr/sbin:/usr/bin parent dockerd --rootless --iptables=false
for try in $(seq 120); do docker exec parent docker info >/dev/null 2>&1 && break; sleep 0.5; done
docker save devserver | docker exec -i parent docker load || { docker logs parent; exit 1; }
docker exec parent docker run -d --name child -p 9090:80 devserver inner :80`

// eventually waits for a server in a container that has only just started.
func (w *world) eventually(url, text string) {
	w.t.Helper()
	harness.Eventually(func() bool {
		response, err := w.send(http.MethodGet, url, nil)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	w.expect(url, http.StatusOK, text)
}

func TestBackendContainers(t *testing.T) {
	harness.NeedProgram(t, "dockerd")
	w := newWorld(t)
	w.workspace("shop")
	w.give("shop", "docker-compose", ".docker/cli-plugins/docker-compose")
	w.in("shop", services)

	url := w.in("shop", "dim external-url request --container web --port 80")
	w.eventually(url, "composed")
	expectInChromium(t, chromium.Start(t), url+"page", "composed")
	w.eventually(w.request("shop", "--container", "dim-shop-pair-2", "--port", "80"), "pair")
	w.eventually(w.request("shop", "--container", "bare", "--port", "8088"), "bare")
	w.expect(w.request("shop", "--container", "shy", "--port", "80"), http.StatusBadGateway, "must listen on 0.0.0.0")
	w.says(2, "the Compose service pair has 2 containers", requesting("shop", "--container", "pair")...)
	w.says(2, "no container or Compose service named wbe", requesting("shop", "--container", "wbe")...)

	// The URL follows the service to its next container.
	w.in("shop", "cd ~/site && docker compose rm -sf web pair && NAME=rebuilt docker compose up --detach web")
	w.eventually(url, "rebuilt")

	w.in("shop", dockerInDocker)
	w.eventually(w.request("shop", "--container", "parent", "--container", "child", "--port", "80"), "inner")
	w.says(2, "must publish port 81", requesting("shop", "--container", "parent", "--container", "child", "--port", "81")...)

	// A container asks for its own URL, without the grant.
	asked := w.in("shop", `setsid dim-controller-proxy external-url --listen ~/share/urls.sock --ingress local </dev/null >/dev/null 2>&1 &
		for try in $(seq 120); do [ -S ~/share/urls.sock ] && break; sleep 0.5; done
		docker run --rm -v /usr:/usr:ro -v ~/share:/share parent /usr/bin/curl -fsS --unix-socket /share/urls.sock http://dim/api/urls \
			-d '{"ingress":"local","subdomain":"shop--asked","target":{"containers":["web"],"port":80}}'`)
	same(t, strings.Contains(asked, "shop--asked.localhost"), true)
	w.expect(strings.Replace(url, "--0", "--asked", 1), http.StatusOK, "rebuilt")

	// A container that claims an address outside the workspace is not followed there.
	w.in("shop", fmt.Sprintf(`docker network create --subnet %s/24 -o com.docker.network.bridge.inhibit_ipv4=true --internal elsewhere
		docker run -d --name claimant --network elsewhere --ip %[1]s devserver claimant :80`, testnet.One))
	w.expect(w.request("shop", "--container", "claimant", "--port", "80"), http.StatusBadGateway, "on no network of the nested engine")
}

func TestBackendPodman(t *testing.T) {
	harness.NeedProgram(t, "podman")
	w := newWorld(t)
	w.project("pods", "nested: podman")
	w.dim("workspace", "create", "pods", "shop")
	w.give("shop", "devserver", "devserver")
	w.in("shop", "cd && tar -c devserver | podman import - localhost/devserver && podman run -d --name web --network host localhost/devserver /devserver podded :8088")
	w.eventually(w.request("shop", "--container", "web", "--port", "8088"), "podded")

	// On bridges, with no published port, and at a new address after a restart.
	w.in("shop", `podman run -d --name plain localhost/devserver /devserver bridged :80
		podman network create own && podman run -d --name apart --network own localhost/devserver /devserver apart :80`)
	url := w.request("shop", "--container", "plain", "--port", "80")
	w.eventually(url, "bridged")
	w.talk(url, "bridged")
	w.eventually(w.request("shop", "--container", "apart", "--port", "80"), "apart")
	w.dim("workspace", "restart", "shop")
	w.in("shop", "podman start plain")
	w.eventually(url, "bridged")
}
