package observe_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/testenv/azuretest"
	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/reports"
)

func TestAThrottledPollLeavesAGap(t *testing.T) {
	cloud := azuretest.Start(t, 1)
	client, control := cloud.Client, cloud.Control
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	throttled := make(chan struct{}, 1)
	observed := client.Observed(func(_, _ string, status int) {
		if status == http.StatusTooManyRequests {
			throttled <- struct{}{}
		}
	})
	check := &observe.Always{Predicate: observe.Predicate{Of: observe.Selection{Azure: "disks"}, All: "size(objects) == 0"}, For: "0s"}
	must(check.Validate())
	scope := world.Scope{Azure: func() (*azure.Client, error) { return observed, nil }, Timing: world.Timing{Scale: 1}, Secrets: &redact.Set{}}
	o, err := observe.Start(ctx, scope, observe.Options{Expect: []observe.Check{{Claim: observe.Claim{Always: check}}}})
	must(err)
	defer o.Close()
	_, err = o.Begin(ctx, func(observe.Check, bool) bool { return true })
	must(err)

	_, err = control.AddFault(context.Background(), emulatorapi.Fault{Kind: "throttle", Resource: "*/disks", Count: 1, Duration: emulatorapi.Duration(2 * time.Second)})
	must(err)
	<-throttled
	must(o.StepsEnded(ctx))
	must(o.AwaitHold(ctx, observe.Hold{}))
	if got := o.Outcomes(true)[0]; got.State != reports.StateBlind || !strings.Contains(got.Saw, "got no answer") {
		t.Errorf("got %s: %s", got.State, got.Saw)
	}
}
