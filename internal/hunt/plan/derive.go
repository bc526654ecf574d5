package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/component/apitrace"
	"github.com/relapse/relapse/internal/hunt/oracle"
)

// promise is how likely a plan is to find something. The lower comes first.
type promise int

// Controllers go wrong most where they read their own writes from a stale cache, and
// around the writes that cannot simply be repeated.
const (
	likeliest promise = iota * 2
	likely
	plausible
	possible
	unlikely
)

// Derive returns the plans for a workload, the most promising first. The seed orders equals.
func Derive(m *oracle.Model, seed int64) []Plan {
	stages := len(m.References[0].Stages)
	moments := make([][]moment, stages+1)
	for stage := 1; stage < stages; stage++ {
		moments[stage] = momentsOf(m, stage)
	}
	var plans []Plan
	for stage := 1; stage < stages; stage++ {
		d := deriver{stage: stage, hasNext: stage+1 < stages, next: moments[stage+1], seen: map[string]bool{}, index: map[string]int{}}
		for _, moment := range moments[stage] {
			d.derive(moment)
		}
		plans = append(plans, d.plans...)
	}
	return ordered(plans, seed)
}

// deriver collects the plans of one stage.
type deriver struct {
	stage   int
	hasNext bool
	next    []moment
	seen    map[string]bool
	plans   []Plan
	// index finds a plan by its name.
	index map[string]int
}

func (d *deriver) add(p Plan, promise promise) {
	p.Stage, p.promise = d.stage, promise
	if earlier, known := d.index[p.String()]; known {
		d.plans[earlier].promise = min(promise, d.plans[earlier].promise)
	} else if d.hasNext || !p.Across {
		d.index[p.String()], d.plans = len(d.plans), append(d.plans, p)
	}
}

func (d *deriver) first(key string) bool {
	was := d.seen[key]
	d.seen[key] = true
	return !was
}

func (d *deriver) derive(m moment) {
	switch {
	case m.entry.Event != "":
		d.aroundEvent(m)
	case m.Verb.IsWrite():
		d.aroundWrite(m)
		whole := Trigger{Client: m.Client}
		d.add(Plan{Kind: Down, Trigger: whole}, likely)
		d.add(Plan{Kind: Down, Trigger: whole, Across: true}, plausible)
		d.add(Plan{Kind: apiproxy.Outage, Trigger: whole}, plausible)
	case d.first("read " + m.Client + string(m.Verb) + m.Resource):
		d.add(Plan{Kind: apiproxy.Fail, Trigger: m.Trigger}, possible)
	}
}

func (d *deriver) aroundWrite(m moment) {
	base := plausible
	if isPivotal(m.entry) {
		base = likeliest
	}
	d.add(Plan{Kind: apiproxy.LoseReply, Trigger: m.Trigger}, base)
	d.add(Plan{Kind: apiproxy.Crash, Trigger: m.Trigger}, base)
	d.add(Plan{Kind: apiproxy.Fail, Trigger: m.Trigger}, base+likely)
	d.add(Plan{Kind: apiproxy.HoldWrite, Trigger: m.Trigger, Across: d.hasNext}, base+plausible)
	// These ask how the subject treats a sort of request, so one of each sort will do.
	if d.first("request " + m.Client + string(m.Verb) + m.Resource + m.Subresource) {
		d.add(Plan{Kind: apiproxy.Delay, Trigger: m.Trigger}, base+possible)
		d.add(Plan{Kind: apiproxy.Fail, Trigger: m.Trigger, Duration: LongRefusal}, base+possible)
	}
	// A timeout is set call by call, so the first create says nothing of the second.
	if isPivotal(m.entry) {
		d.add(Plan{Kind: apiproxy.Delay, Trigger: m.Trigger, Duration: LongHold}, base+unlikely)
	}
}

// isPivotal says that a write brings an object into being or lets it go.
func isPivotal(e apitrace.Entry) bool {
	return e.Verb == apiproxy.Create || e.Verb == apiproxy.Delete ||
		slices.ContainsFunc(e.ChangedPaths(), func(path string) bool { return strings.HasPrefix(path, "metadata.finalizers") })
}

func (d *deriver) aroundEvent(m moment) {
	watched := m.Client + " " + m.Resource
	short, long := possible, unlikely
	switch {
	case m.cause != nil && m.entry.Event == watch.Added:
		short, long = likeliest, likely
	case m.cause != nil:
		short = likeliest
	}
	d.add(Plan{Kind: apiproxy.HoldWatch, Trigger: m.Trigger}, short)
	// A long hold is dear. One from the first event, and one from the subject's first own write.
	if d.first(fmt.Sprint("long ", watched, m.cause != nil)) {
		d.add(Plan{Kind: apiproxy.HoldWatch, Trigger: m.Trigger, Duration: LongHold}, long)
	}
	whole := Trigger{Client: m.Client, Resource: m.Resource}
	// A list cannot show what has gone, so a deletion is the event that is worst to miss.
	if m.entry.Event == watch.Deleted {
		d.add(Plan{Kind: apiproxy.ExpireWatch, Trigger: whole}, likely)
	}
	d.add(Plan{Kind: apiproxy.ExpireWatch, Trigger: whole}, possible)
	if m.cause == nil && slices.ContainsFunc(d.next, func(n moment) bool { return n.entry.Event != "" && n.Client+" "+n.Resource == watched }) {
		d.add(Plan{Kind: apiproxy.ExpireWatch, Trigger: whole, Across: true}, plausible)
	}
}

// ordered sorts by promise. Each plan lowers that of the next of its sort, so that a
// small budget is spread over kinds of fault and over resources.
func ordered(plans []Plan, seed int64) []Plan {
	slices.SortStableFunc(plans, func(a, b Plan) int { return cmp.Compare(a.promise, b.promise) })
	earlier := map[string]promise{}
	for i, p := range plans {
		sort := fmt.Sprint(p.Kind, p.Duration, p.Client, p.Verb, p.Resource, p.Subresource)
		plans[i].promise += earlier[sort]
		earlier[sort]++
	}
	slices.SortFunc(plans, func(a, b Plan) int {
		if a.promise != b.promise {
			return cmp.Compare(a.promise, b.promise)
		}
		return cmp.Compare(a.hash(seed), b.hash(seed))
	})
	return plans
}
