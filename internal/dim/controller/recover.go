package controller

import (
	"context"
	"errors"
	"log"
)

// finishPushes does for the pushes that a crash cut short what follows every
// push: the log, the owners of new branches, and reviews.
func (s *Server) finishPushes(ctx context.Context) {
	pushes, failures := s.projects.CutPushes(ctx)
	for _, push := range pushes {
		finish := gate{s}.Landed
		if push.Logged {
			finish = gate{s}.follow
		}
		_, err := finish(ctx, push.Push)
		failures = errors.Join(failures, err)
	}
	if failures != nil {
		log.Printf("finish interrupted pushes: %v", failures)
	}
}
