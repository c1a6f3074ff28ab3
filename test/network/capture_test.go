package network_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
	"paddock/test/harness"
)

// A box's commands may not make bridges or send pings, so these tests run their
// scripts in a bare captured namespace, with every capability.

const capturedRole = "captured"

type capturedJob struct {
	Policy  policy.Policy
	Script  string
	Bridges bool
}

func runCaptured(parent *wire.Conn) error {
	job, _, err := wire.Receive[capturedJob](parent)
	if err != nil {
		return err
	}
	files, err := gateway.Capture(job.Policy, job.Bridges)
	if err != nil {
		return err
	}
	if err := wire.Send(parent, "", files...); err != nil {
		return err
	}
	wire.CloseAll(files)
	output, _ := exec.Command("sh", "-ec", job.Script).CombinedOutput()
	return wire.Send(parent, string(output))
}

func expectCaptured(t *testing.T, script, want string) {
	t.Helper()
	child, err := userns.Spawn(capturedRole, unix.CLONE_NEWUSER|unix.CLONE_NEWNET|unix.CLONE_NEWNS|unix.CLONE_NEWPID,
		[]string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin"})
	must(t, err)
	defer child.Stop()
	must(t, child.MapIDs(userns.Root)())
	open := policy.New(policy.Open)
	must(t, wire.Send(child.Conn, capturedJob{open, script, strings.Contains(script, "type bridge")}))
	_, files, err := wire.Receive[string](child.Conn)
	must(t, err)
	gw, err := gateway.Serve(open, files)
	must(t, err)
	defer gw.Close()
	if got, _, err := wire.Receive[string](child.Conn); err != nil || got != want {
		t.Fatalf("%v\ngot:\n%s\nwant:\n%s", err, got, want)
	}
}

func TestPingGetsNoFalseAnswer(t *testing.T) {
	harness.NeedProgram(t, "busybox")
	expectCaptured(t, `for address in 127.0.0.1 192.0.0.2 ::1 203.0.113.99 2001:db8::99; do
		(if busybox ping -c1 -W1 $address >/dev/null 2>&1; then echo $address; fi) &
	done | sort`, "127.0.0.1\n192.0.0.2\n::1\n")
}

func TestANestedBridgeIsLeftAloneAndHasAWayOut(t *testing.T) {
	for _, program := range []string{"busybox", "curl", "/usr/sbin/ip", "/usr/sbin/nft"} {
		harness.NeedProgram(t, program)
	}
	expectCaptured(t, `
		mount -t tmpfs run /run
		ip link add bridge0 up type bridge
		ip address add 198.51.100.1/24 dev bridge0
		for n in 2 3; do
			ip netns add c$n
			ip link add veth$n up master bridge0 type veth peer eth0 netns c$n
			ip -n c$n address add 198.51.100.$n/24 dev eth0
			ip -n c$n link set eth0 up
			ip -n c$n route add default via 198.51.100.1
		done
		nft 'add table ip nat; add chain ip nat out { type nat hook postrouting priority 100; }
			add rule ip nat out ip saddr 198.51.100.0/24 oifname != bridge0 masquerade'
		mkdir /run/inner /run/outer
		echo container >/run/inner/index.html
		echo engine >/run/outer/index.html
		ip netns exec c2 busybox httpd -h /run/inner
		busybox httpd -h /run/outer
		curl -fsS 198.51.100.2 198.51.100.1
		ip netns exec c3 curl -fsS 198.51.100.2 198.51.100.1
		# The way out needs this off, where the kernel has it.
		{ echo 0 >/proc/sys/net/bridge/bridge-nf-call-iptables; } 2>/dev/null || true
		ip netns exec c3 curl -fsSm 20 203.0.113.10
		ip netns exec c3 busybox nslookup -type=a two.test 192.0.0.1 | grep -c 203.0.113.20
		ip netns exec c3 curl -s 203.0.113.1 || echo refused`,
		"container\nengine\ncontainer\nengine\nhello from 203.0.113.10\n1\nrefused\n")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
