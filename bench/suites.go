package main

func commands() []string { return []string{"dabs", "dim", "paddock-helper", "../test/urls/devserver"} }

func suites() []suite {
	return []suite{
		{name: "boxes", run: benchBoxes, everyUser: true},
		{name: "network", run: benchNetwork, everyUser: true, isolated: true},
		{name: "worktrees", run: benchWorktrees},
		{name: "tasks", run: benchTasks},
		{name: "checkpoints", run: benchCheckpoints},
		{name: "checks", run: benchChecks},
		{name: "warm", run: benchWarm},
		{name: "first-test", run: benchFirstTest},
		{name: "projects", run: dimProjects},
		{name: "ci", run: benchCI},
		{name: "ssh", run: benchSSH},
		{name: "workspaces", run: benchWorkspaces},
		{name: "ingress", run: benchIngress, isolated: true},
		{name: "images", run: benchImages},
		{name: "engines", run: benchEngines},
		{name: "commands", run: benchCommands},
		{name: "page", run: benchPage},
		{name: "terminal", run: benchTerminal},
	}
}
