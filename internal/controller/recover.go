package controller

import (
	"context"
	"errors"
	"log"
)

// finishPushes does for the pushes that a crash cut short what follows every
// push: the log, the owners of new branches, and reviews.
func (s *Server) finishPushes(ctx context.Context) {
	pushes, failures := s.projects.UnrecordedPushes(ctx)
	for _, push := range pushes {
		_, err := gate{s}.Landed(ctx, push)
		failures = errors.Join(failures, err)
	}
	if failures != nil {
		log.Printf("finish interrupted pushes: %v", failures)
	}
}
