//go:build backends

package systemd

import (
	"strings"
	"testing"

	"paddock/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "dabs", "dim", "paddock-helper") }

const setUpProject = `
git config --global user.name Ann
git config --global user.email ann@example.invalid
mkdir -p ~/.dabs ~/scratch ~/project/.dim ~/project/.github/workflows
cd ~/project
cat >~/.dabs/recipes.yaml <<'END'
recipes:
  plain: {image: shell, egress: none, command: [env], sources: [{mount: ., path: /work}]}
  sized: {image: shell, egress: none, resources: {cpus: 2, memory: 256m}}
  stubborn: {image: shell, egress: none, command: [sh, -c, 'trap "" TERM HUP; sleep 9999']}
  task:
    image: shell
    egress: none
    sources: [{worktree: ., path: /work}]
    command: [sh, -c, 'trap "git commit -q --allow-empty -m parting; echo farewell; exit" TERM; sleep 9999 & wait']
END
printf 'egress: none\nnested: false\n' >.dim/workspace.yml
cat >.github/workflows/ci.yml <<'END'
on: push
jobs:
  slow:
    runs-on: ubuntu-latest
    steps: [{run: sleep 7777}]
END
git init -qb main
git add .
git commit -qm first`

func TestBackendMachine(t *testing.T) {
	g := bootGuest(t)
	g.setLogind(t, "KillUserProcesses=no") // Debian's default
	g.login(t)
	g.ann.run(t, setUpProject)
	g.ann.expect(t, "cat /proc/self/cgroup", `^0::/user.slice/user-1000.slice/session-`)
	t.Run("seen", g.limitsAreSeen)
	t.Run("forks", g.forkLoops)
	t.Run("memory", g.memoryHogs)
	t.Run("logout and reboot", g.logoutAndReboot)
	t.Run("strict logind", g.logoutThatKills)
}

// setLogind also has the user's manager stop at once after the last logout, and not 10 seconds later.
func (g *guest) setLogind(t *testing.T, setting string) {
	g.root.run(t, `printf '[Login]\nUserStopDelaySec=0\n`+setting+`\n' >/etc/systemd/logind.conf; systemctl restart systemd-logind`)
}

func (g *guest) limitsAreSeen(t *testing.T) {
	const node = `node -p '"node " + process.constrainedMemory()'`
	// Three processors, so that a limit of two shows: Go never uses fewer.
	const switchProcessors = "tee /sys/devices/system/cpu/cpu[12]/online"
	g.root.run(t, "echo 1 | "+switchProcessors)
	defer g.root.run(t, "echo 0 | "+switchProcessors)
	g.ann.expect(t, "go-procs", `^GOMAXPROCS 3$`)
	g.ann.run(t, "dabs recipe sized --no-command --name sized")
	g.ann.expect(t, "dabs exec sized go-procs", `^GOMAXPROCS 2$`)
	g.ann.expect(t, "dabs exec sized -- "+node, `^node 268435456$`)
	g.ann.expect(t, "dabs exec sized -- java -Xint -XX:+PrintFlagsFinal -Xlog:os+container=trace -version | grep 'MaxHeapSize\\|active_processor'",
		` MaxHeapSize += 132120576 `, `active_processor_count: 2$`)
	g.ann.expect(t, "! dabs exec sized 'echo max >/sys/fs/cgroup/memory.max'", `Read-only file system`)
	g.ann.run(t, "dabs rm sized -y")
}

// loginIsUsable needs a few dozen processes at once.
const loginIsUsable = `for job in $(seq 40); do sleep 2 & done; wait`

func (g *guest) forkLoops(t *testing.T) {
	// Debian allows a user a third of the machine's, which would take long to reach.
	g.root.run(t, "systemctl set-property --runtime user-1000.slice TasksMax=600")
	// Together these would take three halves of what systemd allows the user.
	g.ann.run(t, `cd ~/scratch
		dabs recipe plain --no-command --name stays
		dabs exec stays -- fork-loop stays >stays.log 2>&1 &
		for name in one two; do dabs recipe -y --name $name plain fork-loop $name >$name.log 2>&1 & done
		until [ -e one.up ] && [ -e two.up ]; do sleep 0.5; done
		touch stays.go
		until [ -s stays ]; do sleep 0.5; done
		touch one.go two.go
		until [ -s one ] && [ -s two ]; do sleep 0.5; done`)
	g.ann.expect(t, "cat ~/scratch/stays", `^299$`)
	g.ann.run(t, loginIsUsable)
	g.ann.expect(t, `! dabs recipe -y plain true`, `no box starts beyond that ceiling`)
	g.ann.run(t, `dabs rm two -y`)
	g.ann.run(t, `cd ~/scratch; touch release; while pgrep -f '^dabs ' >/dev/null; do sleep 0.5; done`)
	g.ann.expect(t, `cat ~/scratch/stays.log`, `the box met its limit of \d+ processes and threads`)
	g.ann.expect(t, `cat ~/scratch/one.log`, `your boxes together met their limit`)
	g.ann.run(t, `dabs rm stays -y`)
}

func (g *guest) memoryHogs(t *testing.T) {
	// The user's is by far the largest process, which the kernel would otherwise choose.
	g.ann.run(t, `cd ~/scratch; hold-memory 200 held & echo $! >holder; until [ -e held ]; do sleep 0.5; done`)
	g.ann.expect(t, `! dabs recipe -y plain hogs`, `the machine ran out of memory`)
	g.ann.run(t, `kill $(cat ~/scratch/holder)`)

	// A box that stays meets its own ceiling first.
	g.ann.expect(t, `dabs recipe plain --no-command --name stays; ! dabs exec stays hogs; dabs info stays`,
		`killed for want of memory; the box's memory limit is 5\d\dMiB`, `memory: .* of 5\d\dMiB`)
	g.ann.expect(t, `dabs exec stays grep ^oom /sys/fs/cgroup/memory.events`, `^oom [1-9]`)
	g.ann.expect(t, `! dabs exec stays 'cat /dev/zero >/dev/shm/all'`, `/dev/shm is full, at its limit of 1\d\d`)
	g.ann.run(t, `dabs rm stays -y`)
}

const (
	awaitJob = `until pgrep -fx 'sleep 7777'; do sleep 0.5; done`
	// Process IDs tell what has lasted from what was started again.
	listLasting = `pgrep -u ann -f '^paddock-|controller serve|^sleep 7777'`
)

// startTeamWork leaves a workspace, the controller and a CI run going.
const startTeamWork = `
	if ! dim project show p >/dev/null; then
		dim project create p --root app --url . --ref main
		dim workspace create p w
		dim ci runner enable p
		dim x git push -q "$(dim repo url p app)" HEAD:refs/heads/topic
	fi
	dim workspace start w
	` + awaitJob

func (g *guest) logoutAndReboot(t *testing.T) {
	idle := g.reboot(t)
	g.login(t)
	said := g.ann.run(t, `
		dabs recipe plain --no-command --name idle
		dabs recipe stubborn --detach --name stubborn
		dabs recipe task --detach --name task`+startTeamWork+`
		dim exec w -- sh -c 'echo unsaved >/workspace/note'`)
	if strings.Contains(said, "logout") {
		t.Errorf("warned for nothing:\n%s", said)
	}
	g.outlastLogout(t)
	g.ann.expect(t, `dabs exec idle echo box; dim exec w -- echo workspace`, `^box$`, `^workspace$`)
	g.rebootIsPrompt(t, idle)
}

func (g *guest) outlastLogout(t *testing.T) {
	before := g.root.run(t, listLasting)
	g.logout(t)
	if after := g.root.run(t, listLasting+" || :"); after != before {
		t.Fatalf("before the logout: %v; after it: %v", strings.Fields(before), strings.Fields(after))
	}
	g.login(t)
}

func (g *guest) rebootIsPrompt(t *testing.T, idle float64) {
	busy := g.reboot(t)
	t.Logf("shutdown took %.1f s without boxes, and %.1f s with them", idle, busy)
	if busy > idle+5 {
		t.Error("the boxes held up the shutdown")
	}
	g.login(t)
	// Git first: a command of dabs would fetch the commit by itself.
	g.ann.expect(t, `git log --all --format=%s; dabs logs task`, `^parting$`, `^farewell$`)
	g.ann.expect(t, `dim workspace start w; dim exec w -- cat /workspace/note`, `^unsaved$`)
	g.ann.run(t, awaitJob) // the run starts over, and has not failed
}

func (g *guest) logoutThatKills(t *testing.T) {
	// logind sends no signal to what is left in a session that has logged out already.
	g.ann.run(t, `dim controller stop`)
	g.logout(t)
	g.root.run(t, `loginctl terminate-user ann || :
		for second in $(seq 15); do pgrep -u ann >/dev/null || exit 0; sleep 1; done
		ps -u ann -o pid,ppid,stat,cgroup:90,args; loginctl; systemctl list-jobs; exit 1`)
	g.setLogind(t, "KillUserProcesses=yes")
	g.login(t)
	const fix = " stop at your last logout.*loginctl enable-linger"
	g.ann.expect(t, `dabs recipe plain --no-command --name late`+startTeamWork, "late will"+fix, "controller.* will"+fix, "w will"+fix)
	g.ann.expect(t, `dabs doctor | grep logout`, `^warn +logout .*`+fix)
	// The fix saves even what is running already.
	g.ann.run(t, `loginctl enable-linger`)
	g.outlastLogout(t)
	if said := g.ann.run(t, `dabs exec late true; dabs recipe plain --no-command --name later`); strings.Contains(said, "logout") {
		t.Errorf("warned in spite of the fix:\n%s", said)
	}
}
