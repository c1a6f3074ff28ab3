package mcp

import (
	"errors"
	"fmt"
	"strings"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/query"
	"paddock/internal/box/recipe"
	"paddock/internal/change"
	"paddock/internal/change/land"
	"paddock/internal/sys/visible"
)

type recipeInfo struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Default     bool   `json:"default,omitempty"`
	Refused     string `json:"refused,omitempty"`
	// An agent's recipe is for run, so RunRefused takes the place of Refused.
	Agent      bool   `json:"agent,omitempty"`
	RunRefused string `json:"run_refused,omitempty"`
}

func (c call) listRecipes(struct{}) (map[string][]recipeInfo, error) {
	list, err := query.Recipes(c.engine)
	if err != nil {
		return nil, err
	}
	var recipes []recipeInfo
	for _, r := range list.Recipes {
		info := recipeInfo{Name: r.Name, Description: r.Description, Default: r.Default, Agent: r.Entry.Agent != nil}
		err := c.checkKeys(r.Entry)
		if err == nil {
			_, err = c.plan(r.Entry, plan.Options{Mode: plan.Idle})
		}
		if err != nil && info.Agent {
			info.RunRefused = err.Error()
		} else if err != nil {
			info.Refused = err.Error()
		}
		recipes = append(recipes, info)
	}
	return map[string][]recipeInfo{"recipes": recipes}, nil
}

func (c call) plan(entry recipe.Entry, options plan.Options) (*plan.Plan, error) {
	p, err := c.engine.Planner.Plan(entry, options)
	if err != nil {
		return nil, err
	}
	return p, c.permit(p)
}

// permit refuses a checked plan that a person has not allowed.
func (c call) permit(p *plan.Plan) error {
	p.Options.TrustAll = c.TrustAll
	// With nobody to ask, a refusal is the only error.
	if request, refused := errors.AsType[*box.UntrustedError](c.engine.Trust.Require(p, nil)); refused {
		return fmt.Errorf("recipe %q is not trusted to %s; a person can allow that with dabs trust", p.Recipe.Name, strings.Join(request.Grants, "; "))
	}
	if p.WritesInPlace() && !c.Live {
		return fmt.Errorf("recipe %q writes to the project's own files, with no review: boot one with a worktree or a copy, "+
			"such as wtbox or scratchbox; a person can allow it with dabs mcp --live", p.Recipe.Name)
	}
	return nil
}

type nodeInfo struct {
	ID       string    `json:"id"`
	Kind     node.Kind `json:"kind"`
	State    string    `json:"state,omitempty"`
	Detached string    `json:"detached,omitempty"`
	Exit     *int      `json:"exit,omitempty"`
	Recipe   string    `json:"recipe"`
	Place    string    `json:"place,omitempty"`
	Branch   string    `json:"branch,omitempty"`
	Workdir  string    `json:"workdir,omitempty"`
}

// describe keeps what an agent needs of a node. It is not told the host's paths.
func (c call) describe(n *query.Node) nodeInfo {
	info := nodeInfo{ID: n.ID, Kind: n.Kind, State: n.State, Detached: n.Detached, Exit: n.Exit, Recipe: n.Recipe, Branch: n.Branch}
	if place, err := c.ownPlace(n.ID); err == nil && place.ID != n.ID {
		info.Place = place.ID
	}
	return info
}

func (c call) listNodes(struct{}) (map[string][]nodeInfo, error) {
	ours, err := c.ownNodes()
	nodes := []nodeInfo{}
	for _, n := range query.Each(c.ctx, c.engine, ours...) {
		nodes = append(nodes, c.describe(n))
	}
	return map[string][]nodeInfo{"nodes": nodes}, err
}

// checkName refuses the name of another session's node, which the engine would
// take over if that node were inactive.
func (c call) checkName(name string) error {
	if holder, err := c.engine.Nodes.Get(name); err == nil && !c.owns(holder) {
		return fmt.Errorf("the name %q is in use: choose another", name)
	}
	return nil
}

// checkNotPath refuses a recipe's file. One anywhere would make its own folder a
// project, which needs no trust to mount.
func checkNotPath(name string) error {
	if recipe.IsPath(name) {
		return fmt.Errorf("%q is a path: give a name from list_recipes", name)
	}
	return nil
}

type bootArgs struct {
	Recipe string `json:"recipe" about:"A name from list_recipes"`
	Name   string `json:"name,omitempty" about:"An id for the new node"`
	On     string `json:"on,omitempty" about:"A worktree or copy of this session for the box to stand on, in place of a new one"`
}

func (c call) boot(args bootArgs) (info nodeInfo, err error) {
	if err := checkNotPath(args.Recipe); err != nil {
		return info, err
	}
	options := plan.Options{Mode: plan.Idle, Name: args.Name}
	if args.On != "" {
		place, err := c.ownPlace(args.On)
		if err != nil {
			return info, err
		}
		options.On = place.ID
	}
	list, err := query.Recipes(c.engine, args.Recipe)
	if err != nil {
		return info, err
	}
	p, err := c.plan(list.Recipes[0].Entry, options)
	if err != nil {
		return info, err
	}
	if err := c.checkName(args.Name); err != nil {
		return info, err
	}
	return c.launch(p)
}

// adopt marks new nodes as this session's, and describes the last.
func (c call) adopt(nodes ...node.Node) (nodeInfo, error) {
	if err := c.markOwned(nodes...); err != nil {
		return nodeInfo{}, err
	}
	return c.describe(query.Brief(c.engine, nodes[len(nodes)-1])), nil
}

func (c call) launch(p *plan.Plan) (nodeInfo, error) {
	booted, err := c.engine.Launcher.Launch(c.ctx, p)
	if err != nil {
		return nodeInfo{}, err
	}
	if booted == nil {
		return c.adopt(p.Made...)
	}
	_, finishErr := booted.Finish()
	info, err := c.adopt(append(p.Made, booted.Node)...)
	info.Workdir = p.Workdir
	return info, errors.Join(finishErr, err)
}

type forkArgs struct {
	Node string `json:"node" about:"The id of a box, worktree or copy, or the name of a task"`
	Name string `json:"name,omitempty" about:"An id for the new node"`
}

func (c call) fork(args forkArgs) (info nodeInfo, err error) {
	place, err := c.ownPlace(args.Node)
	if err != nil {
		return info, err
	}
	if err := c.checkName(args.Name); err != nil {
		return info, err
	}
	if place.ID == args.Node {
		if place, err = c.engine.PlaceMaker.Fork(c.ctx, place.ID, args.Name); err != nil {
			return info, err
		}
		return c.adopt(place)
	}
	original, err := c.own(args.Node)
	if err != nil {
		return info, err
	}
	p, err := c.engine.Planner.PlanFork(original, args.Name)
	if err == nil {
		err = c.permit(p)
	}
	if err != nil {
		return info, err
	}
	return c.launch(p)
}

type diffArgs struct {
	Node string `json:"node" about:"The id of a box, worktree or copy, or the name of a task"`
	Stat bool   `json:"stat,omitempty" about:"Give a summary by file in place of the patch"`
}

type diffResult struct {
	Place    string        `json:"place"`
	Onto     string        `json:"onto"`
	Changed  int           `json:"changed"`
	Risks    []change.Risk `json:"risks,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
	Diff     string        `json:"diff"`
}

func (c call) diff(args diffArgs) (diffResult, error) {
	place, err := c.ownPlace(args.Node)
	if err != nil {
		return diffResult{}, err
	}
	proposal, err := c.engine.Places.Review(c.ctx, place.ID)
	if err != nil {
		return diffResult{}, err
	}
	defer proposal.Close()
	var text excerpt
	if args.Stat {
		err = proposal.WriteStat(c.ctx, &text)
	} else {
		err = proposal.WritePatch(c.ctx, &text)
	}
	return diffResult{place.ID, proposal.Onto, len(proposal.Files), proposal.Risks(), proposal.Warnings(land.Squash{}), visible.Text(text.String())}, err
}

type removeArgs struct {
	Node string `json:"node" about:"The id of a box, worktree or copy, or the name of a task"`
}

type removeResult struct {
	Removed []string `json:"removed,omitempty"`
	// Kept are stopped, and stay on record for the files in their volumes.
	Kept []string `json:"kept,omitempty"`
}

func (c call) remove(args removeArgs) (outcome removeResult, err error) {
	n, err := c.own(args.Node)
	if err != nil {
		return outcome, err
	}
	c.engine.Remover.Repair()
	trees, err := c.engine.Inventory.Subtrees(n)
	if err != nil {
		return outcome, err
	}
	c.engine.Places.LookAtPlaces(c.ctx, trees)
	if err := c.checkRemovable(trees); err != nil {
		return outcome, err
	}
	err = c.engine.Remover.Remove(trees, box.Consent{Stop: true, Held: true}, func(r box.Removal) {
		if r.Removed {
			outcome.Removed = append(outcome.Removed, r.Node.ID)
		} else {
			outcome.Kept = append(outcome.Kept, r.Node.ID)
		}
	})
	return outcome, err
}

func (c call) checkRemovable(trees []*box.Tree) error {
	for _, t := range trees {
		if !c.owns(t.Node) {
			return fmt.Errorf("%s stands on it, and this session did not make that", t.ID)
		}
		if t.HasWork() {
			return fmt.Errorf("%s has work that nobody has reviewed: leave it for a person to land or discard", t.ID)
		}
		if err := c.checkRemovable(t.Children); err != nil {
			return err
		}
	}
	return nil
}
