// Command relapse replays Kubernetes and AKS incidents as regression tests.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// The exit codes that do not come from a verdict.
const (
	exitUsage       = 2
	exitError       = 4
	exitInterrupted = 130
)

func main() { os.Exit(execute(context.Background())) }

func execute(ctx context.Context) int {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// The first signal starts the clean-up; a second one ends the process.
	context.AfterFunc(ctx, stop)
	// Ctrl-C also ends a `tee` that reads our output, and that must not cut the clean-up short.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	err := rootCommand().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	code := exitUsage
	if exit, ok := errors.AsType[*exitStatus](err); ok {
		code, err = exit.code, exit.err
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, err)
	}
	if ctx.Err() != nil {
		return exitInterrupted
	}
	return code
}

// unlessInterrupted gives up on work that cannot be cancelled, such as compiling
// CEL. The work must leave nothing to clean up.
func unlessInterrupted[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}

type exitStatus struct {
	code int
	err  error
}

func (e *exitStatus) Error() string { return fmt.Sprintf("exit %d: %v", e.code, e.err) }

// exitWith ends a command with code, printing err if there is one. Any other error
// that a command returns is a usage error.
func exitWith(code int, err error) error {
	if code == 0 && err == nil {
		return nil
	}
	return &exitStatus{code, err}
}
