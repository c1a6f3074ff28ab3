package box

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/box/trust"
	"paddock/internal/driver"
	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
	"paddock/internal/sys/wire"
)

// networkSpace is the folder in a task's place for its ledgers, and the hosts that it was denied and allowed.
const networkSpace node.Space = "network"

// Hosts answers for where boxes have connected, and for the hosts that a person
// has allowed them beyond their recipes.
type Hosts struct {
	nodes   node.Store
	store   trust.Store
	targets *Targets
	boxes   *Boxes
	places  *Places
}

func journalOf(task node.Node) gateway.Journal { return gateway.Journal(task.Path(networkSpace)) }

func allowedOn(task node.Node) trust.HostList {
	return trust.HostList{Path: filepath.Join(task.Path(networkSpace), "allowed.json"), Owner: task.ID}
}

// serverMark exists once a task has run on a server, whose gateway cannot write the journal.
func serverMark(task node.Node) string { return filepath.Join(task.Path(networkSpace), "on-server") }

// prepare completes the policy of a box that is about to boot.
func (h *Hosts) prepare(network *policy.Policy, p *plan.Plan, box bootNode) error {
	if p.Recipe.Agent != nil {
		network.BoxName = box.ID
	}
	if p.Options.Task == nil {
		return nil
	}
	task := box.place
	saved, err := h.store.HostsOf(h.projectOf(task)).Read()
	if err != nil {
		return err
	}
	allowed, err := allowedOn(task).Read()
	if err != nil {
		return err
	}
	rules := widen(network, slices.Concat(saved, allowed))
	network.BoxName = task.ID
	if err := journalOf(task).Begin(rules); err != nil {
		return err
	}
	if h.targets.Syncs(box.Node) {
		return os.WriteFile(serverMark(task), nil, state.FileMode)
	}
	network.LedgerFile = wire.Text(journalOf(task).LedgerPath(box.Instance))
	return nil
}

// widen adds hosts to a policy, and returns its new rules.
func widen(network *policy.Policy, hosts []policy.Pattern) policy.Rules {
	rules := policy.Rules{Mode: network.Mode, Patterns: network.Patterns}
	for _, host := range hosts {
		// Rules that cannot take a host, such as none, stay as they are.
		rules, _ = rules.Widened(host)
	}
	network.Patterns = rules.Patterns
	return rules
}

// keepLedger brings the ledger of a task's box on a server here, before that stops.
func (b *Boxes) keepLedger(box node.Node) error {
	task, err := b.nodes.Get(box.Parent)
	if err != nil {
		return err
	}
	report, err := b.report(box)
	if err != nil {
		return err
	}
	return journalOf(task).Keep(box.Instance, report)
}

func (b *Boxes) report(box node.Node) (gateway.Report, error) {
	live, err := b.open(box, box.ID)
	if err != nil {
		return gateway.Report{}, err
	}
	connected, err := live.Network()
	if err != nil {
		return gateway.Report{}, err
	}
	return connected.Report()
}

// Denied lists the hosts that a task was refused, and that nobody has allowed since. It
// reads one small file unless there are some, and asks a box only if that is on a server.
func (h *Hosts) Denied(task node.Node) []string {
	var report gateway.Report
	if filetree.Exists(serverMark(task)) {
		if box, found := h.nodes.BoxOf(task); found {
			report, _ = h.boxes.report(box) // the task's status tells of a server that is down
		}
	}
	denied := journalOf(task).Denied(report.Denied...)
	if len(denied) == 0 {
		return nil
	}
	allowed, _ := allowedOn(task).Read()
	return policy.Texts(slices.DeleteFunc(denied, policy.Rules{Mode: policy.Allow, Patterns: allowed}.PermitsAny))
}

// A networkUser is what a handle means here: a task, which may be stopped, or a live box.
type networkUser struct {
	node.Node                  // the task, or else the box
	instance  string           // of the box
	network   driver.Connected // nil if no box runs
}

func (h *Hosts) find(handle string) (networkUser, error) {
	live, err := h.boxes.Find(handle)
	if err != nil {
		return h.findStopped(handle, err)
	}
	user := networkUser{Node: live.Node, instance: live.Instance}
	if live.OfTask {
		if user.Node, err = h.nodes.Get(live.Parent); err != nil {
			return user, err
		}
	}
	user.network, err = live.Network()
	return user, err
}

// findStopped is find for a handle that gave no live box. A task whose box may be starting or running is not stopped.
func (h *Hosts) findStopped(handle string, noBox error) (networkUser, error) {
	task, err := h.nodes.Find(handle)
	if err != nil || task.Task == nil || isPreparing(task) {
		return networkUser{}, noBox
	}
	if box, found := h.nodes.BoxOf(task); found && h.boxes.mayBeLive(box) {
		return networkUser{}, noBox
	}
	return networkUser{Node: task}, nil
}

// Ledger says where a live box has connected, or all the boxes of a task.
func (h *Hosts) Ledger(handle string) ([]gateway.Entry, error) {
	user, err := h.find(handle)
	if err != nil {
		return nil, err
	}
	live := map[string][]gateway.Entry{}
	if user.network != nil {
		report, err := user.network.Report()
		switch {
		case err != nil:
			return nil, err
		case report.Unwatched:
			return nil, fmt.Errorf("the cluster carries the network of %s, so dabs does not see where it connects", handle)
		case user.Task == nil:
			return report.Ledger, nil
		}
		live[user.instance] = report.Ledger
	}
	return journalOf(user.Node).Ledger(live)
}

// Allow lets a live box reach more hosts, or a task in all its boxes from now on.
// With save, the same holds for each task of the project that boots later.
func (h *Hosts) Allow(handle string, hosts []string, save bool) error {
	if slices.Contains(hosts, recipe.Packages) {
		return fmt.Errorf("the word %s works only in a recipe's egress: name the host", recipe.Packages)
	}
	patterns, err := policy.ParsePatterns(hosts)
	if err != nil {
		return err
	}
	user, err := h.find(handle)
	if err != nil {
		return err
	}
	if err := user.widen(patterns); err != nil {
		return err
	}
	if user.Task != nil {
		if err := allowedOn(user.Node).Add(patterns); err != nil {
			return err
		}
	}
	if !save {
		return nil
	}
	return h.store.HostsOf(h.projectOf(user.Node)).Add(patterns)
}

// widen tries all the hosts on a copy of the rules first, so that a refusal changes nothing.
func (u networkUser) widen(hosts []policy.Pattern) error {
	rules, err := u.rules()
	for _, host := range hosts {
		if err == nil {
			rules, err = rules.Widened(host)
		}
	}
	if err != nil || u.network == nil {
		return err
	}
	for _, host := range hosts {
		if err := u.network.Allow(host); err != nil {
			return err
		}
	}
	return nil
}

func (u networkUser) rules() (policy.Rules, error) {
	if u.network == nil {
		var spec recipe.Recipe
		_ = json.Unmarshal(u.RecipeSpec, &spec) // one that cannot be read is open, and so refuses no host
		return spec.Egress.Rules()
	}
	report, err := u.network.Report()
	if err == nil && report.Unwatched {
		err = errors.New("the cluster carries this box's network, so dabs cannot change it")
	}
	return report.Rules, err
}

// Saved returns the project around the current directory, and the hosts that Allow has saved for it.
func (h *Hosts) Saved() (project string, hosts []string, err error) {
	list, err := h.savedHere()
	if err != nil {
		return "", nil, err
	}
	patterns, err := list.Read()
	return list.Owner, policy.Texts(patterns), err
}

// Unsave takes back hosts that Saved lists.
func (h *Hosts) Unsave(hosts []policy.Pattern) error {
	list, err := h.savedHere()
	if err != nil {
		return err
	}
	return list.Change(func(saved []policy.Pattern) ([]policy.Pattern, error) {
		for _, host := range hosts {
			if !slices.Contains(saved, host) {
				return nil, fmt.Errorf("%s is not saved for %s: see dabs allow --list", host, list.Owner)
			}
		}
		return slices.DeleteFunc(saved, func(host policy.Pattern) bool { return slices.Contains(hosts, host) }), nil
	})
}

func (h *Hosts) savedHere() (trust.HostList, error) {
	cwd, err := Cwd()
	if place := h.places.worktreeAround(cwd); place != nil {
		return h.store.HostsOf(h.projectOf(*place)), err
	}
	return h.store.HostsOf(checkoutAround(cwd)), err
}

// projectOf returns the folder of the project that a box or a place comes from.
func (h *Hosts) projectOf(n node.Node) string {
	seen := map[string]bool{}
	for n.Worktree == nil && !seen[n.ID] {
		seen[n.ID] = true
		if parent, err := h.nodes.Get(n.Parent); err == nil {
			n = parent
		}
	}
	if n.Worktree != nil {
		return checkoutAround(n.Worktree.Repo)
	}
	return checkoutAround(Location(n))
}

// checkoutAround is the top of the checkout that a folder lies in, or else the folder. It does not
// go on to the main checkout: a box can write a .git file, and would so get another project's hosts.
func checkoutAround(dir string) string {
	if top, inRepository := gitrepo.Root(dir); inRepository {
		return top
	}
	return dir
}
