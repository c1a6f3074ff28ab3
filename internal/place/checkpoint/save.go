package checkpoint

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"paddock/internal/sys/state"
)

// Save adds a checkpoint if the files or commits differ from the newest, and
// returns the newest either way. It is on disk by then.
func (s *Store) Save(ctx context.Context, reason string) (Checkpoint, error) {
	now, err := s.captureQuickly(ctx)
	if err != nil {
		return Checkpoint{}, err
	}
	return s.record(ctx, now, Checkpoint{Reason: reason}, func(newest Checkpoint) bool { return newest.sameWork(now.State) })
}

// Keep is Save for a checkpoint that is not thinned out. The newest MostKept with each reason stay.
func (s *Store) Keep(ctx context.Context, reason string) (Checkpoint, error) {
	now, err := s.captureQuickly(ctx)
	if err != nil {
		return Checkpoint{}, err
	}
	return s.record(ctx, now, Checkpoint{Reason: reason, Kept: true}, func(newest Checkpoint) bool {
		return newest.Kept && newest.Reason == reason && newest.holds(now.State)
	})
}

// captureToCompare is capture for a command that goes on to read checkpoints. There is at least one then.
func (s *Store) captureToCompare(ctx context.Context) (capture, error) {
	now, err := s.capture(ctx)
	if err != nil {
		return now, err
	}
	if err := s.checkFloor(ctx); err != nil {
		return now, err
	}
	if err := s.begin(ctx, now); err != nil {
		return now, err
	}
	return now, s.remember(now)
}

// holds is sameWork, with what is staged and what is not saved.
func (s State) holds(other State) bool {
	return s.Tree == other.Tree && s.Position == other.Position && s.Unsaved == other.Unsaved
}

// record lists a capture as the next checkpoint, unless the newest will do.
func (s *Store) record(ctx context.Context, now capture, next Checkpoint, willDo func(newest Checkpoint) bool) (Checkpoint, error) {
	if err := s.begin(ctx, now); err != nil {
		return Checkpoint{}, err
	}
	if newest := s.newest(); willDo(newest) {
		now.Size = 0
		return newest, s.remember(now)
	}
	next.Time, next.State, next.Size = time.Now(), now.State, now.Size
	if err := s.add(next); err != nil {
		return Checkpoint{}, err
	}
	now.Size, now.changed = 0, true
	if err := s.remember(now); err != nil {
		return Checkpoint{}, err
	}
	// Each checkpoint adds a pack or two, of two or three files.
	const mostPackFiles = 200
	if files, _ := os.ReadDir(s.packDir()); len(files) > mostPackFiles || s.log.Dropped > LargestSave {
		return s.newest(), s.repack(ctx)
	}
	return s.newest(), nil
}

// firstID is that of the place as it was made.
const firstID = "1"

// begin lists the first checkpoint, unless there is one.
func (s *Store) begin(ctx context.Context, now capture) error {
	if len(s.log.Checkpoints) > 0 {
		return nil
	}
	start, err := s.storeStart(ctx, now)
	if err != nil {
		return fmt.Errorf("save how %s started: %w", s.name, err)
	}
	return s.add(Checkpoint{Time: s.made, Reason: "start", State: start})
}

func (s *Store) newest() Checkpoint { return s.log.Checkpoints[len(s.log.Checkpoints)-1] }

func (s *Store) remember(now capture) error {
	if !now.changed {
		return nil
	}
	return s.saveCapture(now)
}

// add gives a checkpoint its ID, and writes the log.
func (s *Store) add(c Checkpoint) error {
	s.log.LastID++
	c.ID = strconv.Itoa(s.log.LastID)
	all := append(s.log.Checkpoints, c) //nolint:gocritic // the log gets what thinning leaves of it
	before := sizeOf(all)
	s.log.Checkpoints = thin(all, s.spared)
	s.log.Dropped += before - sizeOf(s.log.Checkpoints)
	// Git has flushed the packs, but not their names.
	if err := state.SyncDir(s.packDir()); err != nil {
		return err
	}
	return s.writeLog()
}

func (s *Store) writeLog() error { return state.WriteJSON(filepath.Join(s.dir, logName), s.log) }
