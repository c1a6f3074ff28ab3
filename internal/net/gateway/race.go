package gateway

import (
	"context"
	"time"
)

// firstSuccess tries one or more choices in order, starting the next when one
// fails or has had its head start. It returns the first success or else the
// first failure. Successes that come too late go to discard.
func firstSuccess[Choice, Result any](ctx context.Context, choices []Choice, headStart time.Duration,
	try func(context.Context, Choice) (Result, error), discard func(Result)) (none Result, failure error) {
	if len(choices) == 1 {
		return try(ctx, choices[0])
	}
	type outcome struct {
		result Result
		err    error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes, decided := make(chan outcome), make(chan struct{})
	defer close(decided)
	for running := 0; running > 0 || len(choices) > 0; {
		var next <-chan time.Time
		if len(choices) > 0 {
			go func(choice Choice) {
				result, err := try(ctx, choice)
				select {
				case outcomes <- outcome{result, err}:
				case <-decided:
					if err == nil {
						discard(result)
					}
				}
			}(choices[0])
			choices, next = choices[1:], time.After(headStart)
			running++
		}
		select {
		case <-next:
		case o := <-outcomes:
			if o.err == nil {
				return o.result, nil
			}
			if running--; failure == nil {
				failure = o.err
			}
		}
	}
	return none, failure
}
