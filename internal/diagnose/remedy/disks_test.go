package remedy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

func TestDisksUnderRandomInterleavings(t *testing.T) {
	var freed, hits atomic.Int64
	var runs sync.WaitGroup
	for seed := range uint64(16) {
		// The runs mostly wait for the emulator, so all go at once.
		runs.Go(func() {
			t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
				detached, struck := interleave(newDiskWorld(t, seed, "a", "b", "c", "d"))
				freed.Add(int64(detached))
				hits.Add(int64(struck))
			})
		})
	}
	runs.Wait()
	t.Logf("%d disks detached under churn, and %d calls throttled or failed", freed.Load(), hits.Load())
	if freed.Load() == 0 || hits.Load() == 0 {
		t.Error("the runs never met a detach or a fault, so they show nothing")
	}
}

func interleave(w *diskWorld) (freed, hits int) {
	ctx := w.Context()
	for _, v := range w.volumes[:3] {
		w.must(w.setDisk(w.random.IntN(2), v.name, true))
	}
	w.cordoned[1] = w.random.IntN(3) == 0
	cordons, osDisk := slices.Clone(w.cordoned), *w.instance(0).Properties.StorageProfile.OSDisk.Name
	safe := func() {
		held := [][]string{w.held(0), w.held(1)}
		for _, v := range w.volumes {
			if midAttach <= v.stage && v.stage <= detaching && !slices.Contains(held[v.node], v.name) {
				w.Fatalf("disk %s was detached at stage %d", v.name, v.stage)
			}
		}
		if !slices.Contains(held[0], "unmanaged") || *w.instance(0).Properties.StorageProfile.OSDisk.Name != osDisk {
			w.Fatal("the unmanaged disk or the OS disk was touched")
		}
	}
	// A fault is armed for one of the remedy's calls, and never for the model's own.
	var armed []emulatorapi.Fault
	disarm := func() {
		for _, f := range armed {
			f, err := w.cloud.Control.RemoveFault(ctx, f.ID)
			w.must(err)
			hits += f.Hits
		}
		armed = nil
	}
	w.between = func(call string) {
		disarm()
		safe()
		for range w.random.IntN(4) {
			w.advance(w.volumes[w.random.IntN(len(w.volumes))])
		}
		if verb, _, _ := strings.Cut(call, " "); verb == http.MethodPut && w.random.IntN(2) == 0 || verb == http.MethodGet && w.random.IntN(8) == 0 {
			kind := []emulatorapi.Kind{emulatorapi.Throttle, emulatorapi.Fail, emulatorapi.FailOperation}[w.random.IntN(3)]
			f, err := w.cloud.Control.AddFault(ctx, emulatorapi.Fault{Kind: kind, Count: 1 + w.random.IntN(4), Duration: emulatorapi.Duration(time.Millisecond)})
			w.must(err)
			armed = append(armed, f)
		}
	}
	for range 4 {
		detached, err := cure(ctx, w.remedy())
		w.Logf("detached %v: %v", detached, err)
		freed += len(detached)
		disarm()
		safe()
		if !slices.Equal(w.cordoned, cordons) {
			w.Fatalf("the cordons are %v, and were %v", w.cordoned, cordons)
		}
	}

	// Once all is quiet, one pass leaves no orphan.
	w.between = func(string) {}
	_, err := cure(ctx, w.remedy())
	w.must(err)
	safe()
	for node := range 2 {
		for _, v := range w.volumes {
			if (v.stage == idle || v.node != node) && slices.Contains(w.held(node), v.name) {
				w.Errorf("orphan %s is still on node %d", v.name, node)
			}
		}
	}
	return freed, hits
}

// leaked has the disk of volume a on the first node, where nothing uses it.
func leaked(t *testing.T) *diskWorld {
	t.Parallel()
	w := newDiskWorld(t, 0, "a", "b")
	w.must(w.setDisk(0, "a", true))
	return w
}

// once runs f before the first call that is named.
func (w *diskWorld) once(name string, f func()) {
	w.between = func(call string) {
		if call == name {
			w.between = func(string) {}
			f()
		}
	}
}

func (w *diskWorld) wantEnd(detached []string, err error, want string) {
	w.Helper()
	if got := fmt.Sprintf("detached %v, holds %v, cordons %v, error %v", detached, w.held(0), w.cordoned, err); !strings.HasPrefix(got, want) {
		w.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestDisksSpareAPodPlacedJustBeforeTheCordon(t *testing.T) {
	w := leaked(t)
	w.once("patch nodes", func() { w.volumes[0].stage = placed })
	detached, err := cure(t.Context(), w.remedy())
	w.wantEnd(detached, err, "detached [], holds [unmanaged a], cordons [false false], error <nil>")
}

func TestDisksKeepADiskAttachedJustBeforeTheWrite(t *testing.T) {
	w := leaked(t)
	w.once("PUT virtualMachines", func() {
		w.volumes[1].stage = midAttach
		w.must(w.setDisk(0, "b", true))
	})
	detached, err := cure(t.Context(), w.remedy())
	w.wantEnd(detached, err, "detached [a], holds [unmanaged b], cordons [false false], error <nil>")
}

func TestDisksLookAgainAfterAThrottledWrite(t *testing.T) {
	w := leaked(t)
	_, err := w.cloud.Control.AddFault(t.Context(), emulatorapi.Fault{Kind: emulatorapi.Throttle, Operation: "*/write", Count: 1, Duration: emulatorapi.Duration(time.Millisecond)})
	w.must(err)
	w.once("PUT virtualMachines", func() { w.volumes[0].stage = mounted }) // a pod that ignores cordons
	detached, err := cure(t.Context(), w.remedy())
	w.wantEnd(detached, err, "detached [], holds [unmanaged a], cordons [false false], error <nil>")
}

func TestDisksStopAtSomeoneElsesUncordon(t *testing.T) {
	w := leaked(t)
	r := w.remedy()
	plan, err := r.Plan(t.Context())
	w.must(err)
	w.once("list pods", func() { w.cordoned[0] = false })
	detached, err := r.Apply(t.Context(), plan)
	w.wantEnd(hazards.Each(detached, func(d *Detached) string { return d.Disk }), err, "detached [], holds [unmanaged a], cordons [false false], error node "+w.cloud.Nodes[0]+": someone has uncordoned")
}

func TestDisksUncordonAfterAFailure(t *testing.T) {
	w := leaked(t)
	_, err := w.cloud.Control.AddFault(t.Context(), emulatorapi.Fault{Kind: emulatorapi.Fail, Operation: "*/write", Status: 503, Code: "Unwell"})
	w.must(err)
	detached, err := cure(t.Context(), w.remedy())
	w.wantEnd(detached, err, "detached [], holds [unmanaged a], cordons [false false], error node "+w.cloud.Nodes[0]+": gave up after 8 tries: Unwell")
}

func TestDisksUncordonAfterAnInterrupt(t *testing.T) {
	w := leaked(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	w.once("patch nodes", interrupt)
	detached, err := cure(ctx, w.remedy())
	if w.wantEnd(detached, err, "detached [], holds [unmanaged a], cordons [false false]"); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}

func TestDisksPlanOnlyReadsAndSkipsASharedDisk(t *testing.T) {
	w := leaked(t)
	_, err := w.cloud.Do(t.Context(), http.MethodPatch, w.cloud.DiskPath("b"), map[string]any{"properties": map[string]any{"maxShares": 2}})
	w.must(errors.Join(err, w.setDisk(0, "b", true)))
	w.between = func(call string) {
		if !strings.HasPrefix(call, "list ") && !strings.HasPrefix(call, "GET ") {
			t.Errorf("the plan called %s", call)
		}
	}
	plan, err := w.remedy().Plan(t.Context())
	if err != nil || len(plan.Repairs) != 1 || plan.Repairs[0].Disk != "a" || !strings.Contains(fmt.Sprint(plan.Skipped), "it is a shared disk") {
		t.Errorf("the plan is %v, %v", plan, err)
	}
}
