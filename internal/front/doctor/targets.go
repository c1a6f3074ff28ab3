package doctor

import (
	"context"
	"fmt"

	"paddock/internal/box"
)

// serverChecks has one check for each listed server. The first tries them all, side by side.
func serverChecks(boxes *box.Engine) (checks []Check) {
	listed, invalid, err := boxes.Servers().All()
	for _, fault := range append(invalid, err) {
		if fault != nil {
			checks = append(checks, Check{"servers", func(context.Context) (string, error) { return "", fault }})
		}
	}
	var tried []box.ServerCheck
	for _, server := range listed {
		checks = append(checks, Check{"target " + server.Name, func(ctx context.Context) (_ string, err error) {
			if tried == nil {
				tried, err = boxes.CheckServers(ctx)
			}
			for _, outcome := range tried {
				if outcome.Name == server.Name {
					err = outcome.Fault
				}
			}
			return fmt.Sprintf("%s answers over %s", server.Destination(), server.Via), err
		}})
	}
	return checks
}
