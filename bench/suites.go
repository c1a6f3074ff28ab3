package main

func commands() []string { return []string{"dim"} }

func suites() []suite {
	return []suite{
		{name: "projects", run: dimProjects},
	}
}
