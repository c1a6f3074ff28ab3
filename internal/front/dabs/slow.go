package dabs

import (
	"fmt"
	"sync"
	"time"

	"paddock/internal/front/term"
)

// patience is how long a command may be silent before a person wonders what it is doing.
const patience = time.Second

// sayIfSlow tells someone at a terminal what is going on, unless done is called soon.
func (a *app) sayIfSlow(format string, args ...any) (done func()) {
	if !term.IsTerminal(a.Err) {
		return func() {}
	}
	said := make(chan struct{})
	timer := time.AfterFunc(patience, func() {
		// Not Notef, which would write across the bars of a pull.
		a.engine.Images.Progress.Note(fmt.Sprintf(format, args...))
		close(said)
	})
	return sync.OnceFunc(func() {
		if !timer.Stop() {
			<-said
		}
	})
}
