package main

func commands() []string { return nil }

func suites() []suite {
	return []suite{}
}
