package box

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"paddock/internal/box/plan"
	"paddock/internal/driver"
	"paddock/internal/image/compose"
)

// How long a boot waits for a service.
const (
	listenPatience     = 20 * time.Second
	leastHealthTime    = 90 * time.Second
	completionPatience = 10 * time.Minute
	servicePause       = 25 * time.Millisecond
)

// A runningService is one that was started, or that could not be.
type runningService struct {
	*plan.Service
	process driver.Process
	// ready waits until the service is of use, and says why if it never is.
	ready func() error
}

// startServices returns once each service is ready. One that is not only
// fails the boot if another has a condition on it.
func (s containerStart) startServices(ctx context.Context) error {
	if err := s.CheckPorts(); err != nil {
		return err
	}
	running := map[string]runningService{}
	for _, service := range s.Services {
		for _, name := range slices.Sorted(maps.Keys(service.DependsOn)) {
			if err := s.await(ctx, running[name], service.DependsOn[name]); err != nil {
				return fmt.Errorf("the service %s needs %s, which %w", service.Name, name, err)
			}
		}
		running[service.Name] = s.startService(ctx, service)
	}
	for _, service := range s.Services {
		if err := running[service.Name].ready(); err != nil && ctx.Err() == nil {
			s.progress.Note(fmt.Sprintf("the service %s %v", service.Name, err))
		}
	}
	return nil
}

func (s containerStart) await(ctx context.Context, r runningService, condition compose.Condition) error {
	if condition == compose.Completed && r.process != nil {
		fmt.Fprintln(s.progress.Output, "waiting for the service", r.Name, "to end")
		status := exitWithin(ctx, r.process, completionPatience)
		if status == nil {
			return fmt.Errorf("has not ended after %s", completionPatience)
		}
		return r.failure(ctx, *status)
	}
	// Even a service that need only be started is awaited, since here the next one starts within milliseconds.
	if err := r.ready(); condition != compose.Started {
		return err
	}
	return nil
}

func (s containerStart) startService(ctx context.Context, service *plan.Service) runningService {
	r := runningService{Service: service, ready: func() error { return nil }}
	command := r.command(slices.Concat(service.Config.Entrypoint, service.Config.Cmd))
	if service.Root == "" {
		// The command of the box's own image is mostly a shell, so only a written one runs.
		command = driver.Command{Argv: slices.Concat(service.Entrypoint, service.Command)}
		if overridden := s.Settings.OverrideCommand; len(command.Argv) == 0 || overridden != nil && *overridden {
			return r
		}
	}
	var err error
	if r.process, err = s.startDetached("service-"+service.Name, command); err != nil {
		r.process, r.ready = nil, func() error { return fmt.Errorf("could not start: %w", err) }
	} else if service.Root != "" {
		r.ready = sync.OnceValue(func() error { return s.awaitReady(ctx, r) })
	}
	return r
}

func (r runningService) command(argv []string) driver.Command {
	return driver.Command{Argv: argv, Root: r.Root, Env: r.Config.Env, User: r.Config.User, Workdir: r.Config.WorkingDir}
}

// failure is nil for the status 0.
func (r runningService) failure(ctx context.Context, status int) error {
	if status == 0 {
		return nil
	}
	return fmt.Errorf("ended with status %d%s", status, endOfLog(ctx, r.process))
}

// awaitReady goes by the service's health check or, without one, by its ports.
func (s containerStart) awaitReady(ctx context.Context, r runningService) error {
	test := r.Health.Test
	if test == nil && r.Config.Healthcheck != nil {
		test = r.Config.Healthcheck.Test
	}
	switch ports := r.TCPPorts(); {
	case len(test) > 1:
		argv := test[1:]
		if test[0] == "CMD-SHELL" {
			argv = []string{"/bin/sh", "-c", test[1]}
		}
		patience := max(leastHealthTime, r.Health.StartPeriod+r.Health.Interval*time.Duration(r.Health.Retries))
		return s.poll(ctx, r, patience, "is not healthy", func(ctx context.Context) bool {
			status, err := driver.Run(ctx, s.box, r.command(argv), driver.Streams{})
			return err == nil && status == 0
		})
	case len(test) == 0 && len(ports) > 0:
		return s.poll(ctx, r, listenPatience, "listens on none of its ports", func(context.Context) bool { return slices.ContainsFunc(ports, s.isListening) })
	}
	return nil
}

// poll ends early if the service does.
func (s containerStart) poll(ctx context.Context, r runningService, patience time.Duration, complaint string, isReady func(context.Context) bool) error {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	fmt.Fprintln(s.progress.Output, "waiting for the service", r.Name)
	for !isReady(waiting) {
		if status := exitWithin(waiting, r.process, servicePause); status != nil {
			return r.failure(ctx, *status)
		}
		if waiting.Err() != nil {
			return fmt.Errorf("%s after %s%s", complaint, patience, endOfLog(ctx, r.process))
		}
	}
	return nil
}

func (s containerStart) isListening(port uint16) bool {
	network, can := s.box.(driver.Connected)
	if !can {
		return true
	}
	connection, err := network.Dial(port)
	if err == nil {
		_ = connection.Close()
	}
	return err == nil
}
