package dabs

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"paddock/internal/front/command"
	"paddock/internal/front/web/tasks"
)

func (a *app) webCommand() *cobra.Command {
	cmd := a.command("web [task]", "Read, comment on and land the tasks' work in a browser", a.web)
	cmd.Long = "It prints a private link, and serves the page on this machine's loopback until you interrupt it.\n" +
		"Anyone on this machine who has the link can land."
	cmd.Example = "  dabs web\n  dabs web vat"
	return cmd
}

func (a *app) web(args []string) error {
	a.CatchSignals()
	name := ""
	if len(args) > 0 {
		t, err := a.tasks.Find(a.Ctx, args[0])
		if err != nil {
			return err
		}
		name = t.Name
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("start the page: %w", err)
	}
	// The page asks again and again, and so would repeat each note.
	a.note = unrepeated(a.note)
	page := tasks.NewPage(a.Ctx, a.engine, a.tasks, listener.Addr().String())
	defer page.Close()
	server := &http.Server{Handler: page, ReadHeaderTimeout: 30 * time.Second, BaseContext: func(net.Listener) context.Context { return a.Ctx }}
	a.Printf("%s\n", page.Link(name))
	a.Notef("keep the link private; it works until you press Ctrl-C")
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve the page: %w", err)
	case <-a.Ctx.Done():
	}
	// A landing that is under way gets the time to finish or undo itself.
	ctx, stop := context.WithTimeout(context.Background(), command.StopGrace)
	defer stop()
	if err := server.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
