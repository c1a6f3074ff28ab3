package main

import (
	"fmt"
	"os"
	"strings"

	"paddock/test/testnet"
)

const networkRecipes = `recipes:
  open: {image: shell}
  confined:
    image: shell
    command: ["true"]
    egress: {allow: [one.test]}
    secrets:
      KEY: {from_env: BENCH_KEY, hosts: [api.one.test]}
`

func benchNetwork() error {
	_ = os.Setenv("BENCH_KEY", "sk-0123456789abcdefghijklmnopqrstuvwxyz")
	_ = os.Setenv("DABS_TRUST", "all")
	if err := os.WriteFile("dabs.yaml", []byte(networkRecipes), 0o644); err != nil {
		return err
	}
	if err := compare("boot with an allow-list and a secret", 25, step{run: command("dabs", "recipe", "confined")}, yardstick(), 4); err != nil {
		return err
	}
	for _, box := range []string{"open", "confined"} {
		if err := command("dabs", "recipe", box, "--no-command", "--name", box)(); err != nil {
			return err
		}
		defer func() { _ = command("dabs", "rm", box, "-y")() }()
	}
	const gigabyte, keyed = "/bytes/1000000000", "https://api.one.test"
	for _, c := range []struct {
		what, box, url string
		atLeast        float64
	}{
		{"download", "open", "http://one.test" + gigabyte, 0.55},
		{"download under an allow-list", "confined", "http://one.test" + gigabyte, 0.55},
		{"download from the host of a secret", "confined", keyed + "/bytes/200000000", 0},
		{"500 requests to the host of a secret", "confined", keyed + "/[1-500]", 0},
	} {
		if err := compareWithNoBox(c.what, c.box, c.atLeast, "curl", "-fsS", "-o", os.DevNull, c.url); err != nil {
			return err
		}
	}
	return benchShortConnections("confined")
}

// compareWithNoBox reports a command's speed in a box as a share of its speed outside.
func compareWithNoBox(what, box string, atLeast float64, argv ...string) error {
	times, err := medians(5, step{run: command(append([]string{"dabs", "exec", box, "--"}, argv...)...)}, step{run: command(argv...)})
	if err != nil {
		return err
	}
	share := float64(times[1]) / float64(times[0])
	figure := fmt.Sprintf("%.2fx (%s / %s)", share, millis(times[0]), millis(times[1]))
	if atLeast == 0 {
		fmt.Printf("  %-46s %s\n", what, figure)
	} else {
		report(what, figure, fmt.Sprintf("at least %gx", atLeast), share >= atLeast)
	}
	return nil
}

// benchShortConnections makes each connection with its own DNS lookup, as separate programs would.
func benchShortConnections(box string) error {
	const connections, rounds = 2000, 5
	argv := []string{"curl", "-fsS", "-H", "Connection: close", fmt.Sprintf("http://one.test/[1-%d]", connections)}
	var memory []int
	lost := 0
	for range rounds {
		replies, _ := output(append([]string{"dabs", "exec", box, "--"}, argv...)...)
		lost += connections - strings.Count(replies, "hello")
		kilobytes, err := testnet.SupervisorMemory(os.Getenv("HOME"), box)
		if err != nil {
			return err
		}
		memory = append(memory, kilobytes)
	}
	report(fmt.Sprintf("%d short connections, %d times", connections, rounds), fmt.Sprintf("%d lost", lost), "none lost", lost == 0)
	first, last := float64(memory[0])/1024, float64(memory[rounds-1])/1024
	report("supervisor's memory after the first and last", fmt.Sprintf("%.1f MB, %.1f MB", first, last), "flat", last < first+2)
	return compareWithNoBox(fmt.Sprintf("%d short connections", connections), box, 0, argv...)
}
