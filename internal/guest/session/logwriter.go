package session

import (
	"bytes"
	"time"
)

const (
	// longestEcho and echoPause bound how much of an unfinished line may wait to be logged, and for how long.
	longestEcho = 256
	echoPause   = 100 * time.Millisecond
)

// logOutput holds back the echo of a client's keys, since a write to a file costs as
// much as all the rest that we do for a key. It needs the mutex held.
func (s *session) logOutput(output []byte) {
	isEcho := s.screen != nil && len(s.clients) > 0 && len(s.unlogged)+len(output) <= longestEcho && bytes.IndexByte(output, '\n') < 0
	if !isEcho {
		s.logNow(output)
		return
	}
	if len(s.unlogged) == 0 {
		time.AfterFunc(echoPause, s.flushLog)
	}
	s.unlogged = append(s.unlogged, output...)
}

// logNow needs the mutex held.
func (s *session) logNow(output []byte) {
	if len(s.unlogged) > 0 {
		_, _ = s.log.Write(s.unlogged)
		s.unlogged = nil
	}
	if len(output) > 0 {
		_, _ = s.log.Write(output)
	}
}

func (s *session) flushLog() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.logNow(nil)
}
