package component

import (
	"context"
	"crypto/tls"
	"debug/buildinfo"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/component/supervisor"
	"github.com/relapse/relapse/internal/kube/poll"
)

const (
	pollEvery = 25 * time.Millisecond
	// How long a program gets to log that its controllers are starting. Silence
	// after that means that it logs no such thing.
	clientGoGrace, otherGrace = 2 * time.Second, 250 * time.Millisecond
	// drainWithin is short, since a slow reconcile is no failure to start.
	drainWithin = 10 * time.Second
)

// atWork returns once a new process shows every sign of work that it can be asked for.
func (c *Instance) atWork(ctx context.Context) error {
	if c.Ready != nil {
		// It comes first, so that its own time limit is the one that counts.
		if err := c.Ready(ctx); err != nil {
			return fmt.Errorf("ready: %w", err)
		}
	}
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	if err := poll.Until(ctx, pollEvery, c.site.Timeout, func(ctx context.Context) error { return c.serving(ctx, client) }); err != nil {
		return err
	}
	if err := c.awaitWorkers(ctx); err != nil {
		return err
	}
	if c.ports[metricsPort] != 0 {
		drained := supervisor.Drained(client, "http://"+c.address(loopback, metricsPort)+"/metrics")
		if err := poll.Until(ctx, pollEvery, drainWithin, drained); err != nil && ctx.Err() == nil {
			c.site.Note(fmt.Sprintf("%s runs, but may not have caught up: %v", c.spec.Name, err))
		}
	}
	return ctx.Err()
}

func (c *Instance) serving(ctx context.Context, client *http.Client) error {
	if c.ports[healthPort] != 0 {
		if err := supervisor.Healthy(ctx, client, "http://"+c.address(loopback, healthPort)); err != nil {
			return fmt.Errorf("its health port is not ready: %w", err)
		}
	}
	if c.servesWebhooks {
		dialer := tls.Dialer{Config: &tls.Config{RootCAs: c.ca.Pool()}}
		connection, err := dialer.DialContext(ctx, "tcp", c.address(c.bindHost(), webhookPort))
		if err != nil {
			return fmt.Errorf("its webhooks do not answer on ${{ ports.webhook }} with the certificate in ${{ certDir }}: %w", err)
		}
		connection.Close()
	}
	return nil
}

func (c *Instance) awaitWorkers(ctx context.Context) error {
	grace := otherGrace
	if c.usesClientGo {
		grace = clientGoGrace
	}
	// A scenario's own check has the last word on a program that logs nothing.
	if c.Ready != nil {
		grace = 0
	}
	silentUntil := time.Now().Add(grace)
	return poll.Until(ctx, pollEvery, c.site.Timeout, func(context.Context) error {
		begun, err := supervisor.Startup(c.Program.Log.Latest())
		if !begun && time.Now().Before(silentUntil) {
			return errors.New("it has not begun")
		}
		return err
	})
}

func linksClientGo(launch supervisor.Launch) bool {
	program := launch.Command[0]
	if !strings.ContainsRune(program, filepath.Separator) {
		program, _ = exec.LookPath(program) // the start reports a missing program
	} else if !filepath.IsAbs(program) {
		program = filepath.Join(launch.Dir, program)
	}
	info, err := buildinfo.ReadFile(program)
	return err == nil && slices.ContainsFunc(info.Deps, func(m *debug.Module) bool { return m.Path == "k8s.io/client-go" })
}
