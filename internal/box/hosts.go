package box

import (
	"encoding/json"
	"errors"
	"fmt"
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
	"paddock/internal/sys/wire"
)

// NetworkFolder is where a place keeps the network of its boxes: see plan.Options.KeepsNetwork.
const NetworkFolder = "network"

// Hosts answers for where boxes have connected, and for the hosts that a person
// has allowed them beyond their recipes.
type Hosts struct {
	nodes   node.Store
	store   trust.Store
	targets *Targets
	boxes   *Boxes
	places  *Places
}

func journalOf(place node.Node) gateway.Journal {
	return gateway.Journal(filepath.Join(place.Folder, NetworkFolder))
}

func allowedOn(place node.Node) trust.HostList {
	return trust.HostList{Path: filepath.Join(place.Folder, NetworkFolder, "allowed.json"), Owner: place.ID}
}

func keepsNetwork(place node.Node) bool { return filetree.Exists(string(journalOf(place))) }

// prepare completes the policy of a box that is about to boot.
func (h *Hosts) prepare(network *policy.Policy, p *plan.Plan, box bootNode) error {
	if !p.Options.KeepsNetwork {
		return nil
	}
	saved, err := h.store.HostsOf(h.projectOf(box.place)).Read()
	if err != nil {
		return err
	}
	allowed, err := allowedOn(box.place).Read()
	if err != nil {
		return err
	}
	rules := policy.Rules{Mode: network.Mode, Patterns: network.Patterns}
	for _, host := range slices.Concat(saved, allowed) {
		// Rules that cannot take a host, such as none, stay as they are.
		rules, _ = rules.Widened(host)
	}
	journal := journalOf(box.place)
	network.Patterns, network.BoxName = rules.Patterns, box.place.ID
	if !h.targets.Syncs(box.Node) {
		network.LedgerFile = wire.Text(journal.LedgerPath(box.Instance))
	}
	return journal.Begin(rules)
}

// Denied lists the hosts that a place's boxes were refused, and that nobody has
// allowed since. It asks no box, and reads one small file unless there are some.
func (h *Hosts) Denied(place node.Node) []string {
	denied := journalOf(place).Denied()
	if len(denied) == 0 {
		return nil
	}
	allowed, _ := allowedOn(place).Read()
	return policy.Texts(slices.DeleteFunc(denied, policy.Rules{Mode: policy.Allow, Patterns: allowed}.PermitsAny))
}

// A networkUser is what a handle means here: a live box, a place that keeps its network, or both.
type networkUser struct {
	node    node.Node        // the place if it keeps the network, and else the box
	kept    bool             // says which
	box     node.Node        // zero if none runs
	network driver.Connected // of the box
}

func (h *Hosts) find(handle string) (networkUser, error) {
	if place, err := h.nodes.Get(handle); err == nil && keepsNetwork(place) {
		return h.onPlace(place)
	}
	live, err := h.boxes.Find(handle)
	if err != nil {
		if place, placeErr := h.places.Find(handle); placeErr == nil && keepsNetwork(place) {
			return h.onPlace(place)
		}
		return networkUser{}, err
	}
	user := networkUser{node: live.Node, box: live.Node}
	if place, err := h.nodes.Get(live.Parent); err == nil && keepsNetwork(place) {
		user.node, user.kept = place, true
	}
	user.network, err = live.Network()
	return user, err
}

func (h *Hosts) onPlace(place node.Node) (networkUser, error) {
	user := networkUser{node: place, kept: true}
	live, err := h.boxes.Find(place.ID)
	if err != nil {
		return user, nil
	}
	user.box = live.Node
	user.network, err = live.Network()
	return user, err
}

// Ledger says where a live box has connected, or else all the boxes of a place that keeps their network.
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
		case !user.kept:
			return report.Ledger, nil
		}
		live[user.box.Instance] = report.Ledger
	}
	return journalOf(user.node).Ledger(live)
}

// Allow lets a live box reach more hosts. If its place keeps the network, that
// holds for later boxes there too, and none need run now. With save it holds for the whole project.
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
	if user.kept {
		if err := allowedOn(user.node).Add(patterns); err != nil {
			return err
		}
	}
	if !save {
		return nil
	}
	return h.store.HostsOf(h.projectOf(user.node)).Add(patterns)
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
		_ = json.Unmarshal(u.node.RecipeSpec, &spec) // a fork has none, and any host may be added to that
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
	return h.store.HostsOf(projectAround(cwd)), err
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
		return projectAround(n.Worktree.Repo)
	}
	return projectAround(Location(n))
}

// projectAround is the top of a folder's repository, or else the folder.
func projectAround(dir string) string {
	if top, inRepository := gitrepo.Root(dir); inRepository {
		return top
	}
	return dir
}
