package engine

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/relapse/relapse/reports"
)

// randomTrial is mostly sound, and says in what ways it is not.
func randomTrial(r *rand.Rand, sound reports.State) (t *armResult, flawless, broken bool) {
	t, flawless = &armResult{}, true
	flaw := func() bool {
		is := r.IntN(10) == 0
		flawless = flawless && !is
		return is
	}
	for n := 1 + r.IntN(3); n > 0; n-- {
		state := sound
		for spoil := flaw(); spoil && state == sound; {
			state = []reports.State{reports.StateHeld, reports.StateBroken, reports.StateBlind}[r.IntN(3)]
		}
		t.checks = append(t.checks, reports.Check{Name: "c", State: state})
	}
	if flaw() {
		t.checks = nil
	}
	if flaw() {
		t.unhealthy = []reports.Check{{Name: "c"}}
	}
	if flaw() {
		t.missed = "missed"
	}
	if flaw() {
		t.err = errors.New("failed")
	}
	if sound == reports.StateHeld && flaw() {
		t.harm, broken = "harm", true
	}
	for _, c := range t.checks {
		broken = broken || c.State == reports.StateBroken
	}
	return t, flawless, broken
}

func TestOnlyAFlawlessExperimentHolds(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	seen := map[reports.Verdict]int{}
	for range 20000 {
		guarded, guardedFlawless, broken := randomTrial(r, reports.StateHeld)
		control, controlFlawless, _ := randomTrial(r, reports.StateBroken)
		if r.IntN(5) == 0 {
			control, controlFlawless = nil, true
		}
		want := reports.Inconclusive
		switch {
		case guardedFlawless && controlFlawless:
			want = reports.Held
		case broken && guarded.unhealthy == nil:
			want = reports.Regressed
		case guarded.err != nil || control != nil && control.err != nil:
			want = reports.Error
		}
		got, reason := judge(control, guarded)
		if got != want || (reason == "") != (got == reports.Held) {
			t.Fatalf("control %+v, guarded %+v: got %s (%s), want %s", control, guarded, got, reason, want)
		}
		seen[got]++
	}
	if len(seen) != 4 {
		t.Errorf("the trials gave only %v", seen)
	}
}

func TestALackOfCapacityIsNoRegression(t *testing.T) {
	for code, want := range map[string]reports.Verdict{"ZonalAllocationFailed": reports.Error, "QuotaExceeded": reports.Error, "InUseSubnetCannotBeDeleted": reports.Regressed} {
		guarded := &armResult{checks: []reports.Check{{State: reports.StateBroken}}, err: &azcore.ResponseError{ErrorCode: code, StatusCode: http.StatusOK}}
		if got, _ := judge(nil, guarded); got != want {
			t.Errorf("%s: got %s, want %s", code, got, want)
		}
	}
}
