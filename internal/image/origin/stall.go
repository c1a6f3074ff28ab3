package origin

import (
	"fmt"
	"sync"
	"time"
)

// A silence is first reported after this long, and then at that interval.
const (
	firstReport = 3 * time.Second
	nextReport  = 20 * time.Second
)

// A stallNotice tells the user when a registry keeps a pull waiting, which would
// otherwise look like a hang. A pull's downloads share one, and so one line.
type stallNotice struct {
	host string
	note func(line string)

	mutex    sync.Mutex
	reported time.Time
}

// begin starts a wait for the registry. The caller calls end when that is over.
func (w *stallNotice) begin() (end func()) {
	began, over := time.Now(), make(chan struct{})
	timer := time.AfterFunc(firstReport, func() {
		for {
			w.report(time.Since(began))
			select {
			case <-over:
				return
			case <-time.After(nextReport):
			}
		}
	})
	return func() {
		timer.Stop()
		close(over)
	}
}

func (w *stallNotice) report(silence time.Duration) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if time.Since(w.reported) < nextReport/2 {
		return
	}
	w.reported = time.Now()
	w.note(fmt.Sprintf("waiting for %s, which has sent nothing for %s; Ctrl-C stops the pull", w.host, silence.Round(time.Second)))
}
