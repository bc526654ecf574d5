package emulator

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/relapse/relapse/fakes/internal/faults"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
)

func (c *call) scope() faults.Request {
	return faults.Request{Operation: c.operation, Path: c.URL.Path, Region: c.region}
}

// disturb applies the faults that strike a request before it is served.
func (s *Server) disturb(c *call) error {
	if err := hold(c.Context(), s.faults.Strike(c.scope(), emulatorapi.Delay, emulatorapi.Hang)); err != nil {
		return err
	}
	hit := s.faults.Strike(c.scope(), emulatorapi.Throttle, emulatorapi.Fail)
	switch {
	case hit == nil:
		return nil
	case hit.Kind == emulatorapi.Fail:
		return injected(hit)
	}
	return throttled(cmp.Or(hit.Code, "TooManyRequests"), cmp.Or(hit.Message, "The request is being throttled by a fault in the emulator."),
		cmp.Or(time.Duration(hit.Duration), time.Second))
}

func throttled(code, message string, wait time.Duration) *azureError {
	e := refuse(http.StatusTooManyRequests, code, "%s", message)
	e.header = http.Header{"Retry-After": {strconv.Itoa(int(math.Ceil(wait.Seconds())))}}
	if wait%time.Second != 0 {
		e.header.Set("Retry-After-Ms", strconv.FormatInt(max(wait.Milliseconds(), 1), 10))
	}
	return e
}

func injected(hit *faults.Hit) *azureError {
	return refuse(cmp.Or(hit.Status, http.StatusInternalServerError), cmp.Or(hit.Code, "InternalServerError"),
		"%s", cmp.Or(hit.Message, "The operation was failed by a fault in the emulator."))
}

// hold waits for as long as a fault asks, if one has struck.
func hold(ctx context.Context, hit *faults.Hit) error {
	if hit == nil {
		return nil
	}
	length := time.Duration(hit.Duration)
	if length == 0 || hit.Kind == emulatorapi.Hang {
		length = math.MaxInt64
	}
	return pause(ctx, length, hit.Removed)
}

func pause(ctx context.Context, length time.Duration, cutShort <-chan struct{}) error {
	timer := time.NewTimer(length)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-cutShort:
	case <-ctx.Done():
	}
	return ctx.Err()
}
