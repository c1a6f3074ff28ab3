package dim

import (
	"github.com/spf13/cobra"

	"paddock/internal/front/command"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/refusal"
)

// limitFlags adds --cpus, --memory and --pids-limit, and returns their reader.
func limitFlags(cmd *cobra.Command) func() (cgroup.Limits, error) {
	var given cgroup.Spelled
	flags := cmd.Flags()
	flags.StringVar(&given.CPUs, "cpus", "", "the most processors to use, a `number` such as 2 or 0.5")
	flags.StringVar(&given.Memory, "memory", "", "the most memory, a `size` such as 6g")
	flags.StringVar(&given.Pids, "pids-limit", "", "the highest `number` of processes and threads")
	return func() (cgroup.Limits, error) {
		if err := command.RefuseBlank(flags, "cpus", "memory", "pids-limit"); err != nil {
			return cgroup.Limits{}, refusal.Wrap(err)
		}
		limits, err := given.Parse()
		return limits, refusal.Wrap(err)
	}
}
