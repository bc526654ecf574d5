package apitrace

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/component/supervisor"
)

const tick = 20 * time.Millisecond

// Subject is a program and its proxy.
type Subject struct {
	Program *supervisor.Program
	Proxy   *apiproxy.Proxy
}

// AwaitQuiet returns true once a subject has neither written nor heard of a change
// for window, and false once it has been busy for longer than within. It first
// waits out a restart, and a fault that ends by itself. What any other fault holds
// back does not count.
func AwaitQuiet(ctx context.Context, proxies *apiproxy.Set, s Subject, window, within time.Duration) (bool, error) {
	var active atomic.Bool
	defer proxies.Subscribe(func(r apiproxy.Record) {
		if !r.Routine() && r.Client == s.Program.Name && Describe(r).Active() {
			active.Store(true)
		}
	})()
	// Ticks are counted, and not the time, so that a stall of this machine does not pass for quiet.
	ticks := time.NewTicker(tick)
	defer ticks.Stop()
	for quiet, busy := time.Duration(0), time.Duration(0); busy-quiet < within; {
		select {
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-ticks.C:
		}
		quiet, busy = quiet+tick, busy+tick
		if began := time.Now(); s.Program.AwaitRestart(ctx) {
			quiet, busy = 0, busy+time.Since(began)
		}
		switch activity := s.Proxy.Activity(); {
		case activity.TimedFaults > 0:
			quiet, busy = 0, 0
		case active.Swap(false):
			quiet = 0
		case quiet >= window && activity.InFlight > activity.HeldRequests:
			quiet -= tick
		case quiet >= window:
			return true, nil
		}
	}
	return false, nil
}
