package hunt

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/component/apitrace"
)

// maxEntries bounds the trace of one stage, for a subject that never stops.
const maxEntries = 200_000

// recorder keeps the trace of the stage under way.
type recorder struct {
	subjects []string

	mu        sync.Mutex
	recording bool
	trace     []apitrace.Entry
	// read holds each sort of read that the trace has. One of each is enough for a plan.
	read       map[string]bool
	lastActive time.Time
	// written is the resources that the subjects have ever written.
	written map[string]bool
	// leases is those that each subject has written.
	leases map[string]map[types.NamespacedName]bool
}

func newRecorder(subjects []string) *recorder {
	r := &recorder{subjects: subjects, written: map[string]bool{}, leases: map[string]map[types.NamespacedName]bool{}}
	for _, name := range subjects {
		r.leases[name] = map[types.NamespacedName]bool{}
	}
	return r
}

func (r *recorder) add(record apiproxy.Record) {
	if !slices.Contains(r.subjects, record.Client) || record.Verb == apiproxy.Watch {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if record.Resource == "leases" && record.Verb.IsWrite() && record.Succeeded() {
		r.leases[record.Client][types.NamespacedName{Namespace: record.Namespace, Name: record.Name}] = true
	}
	if record.Routine() || !r.recording {
		return
	}
	e := apitrace.Describe(record)
	if e.Active() {
		r.lastActive = e.At
	}
	if e.Verb.IsWrite() {
		r.written[e.GroupResource()] = true
	} else if sort := e.Client + string(e.Verb) + e.GroupResource() + e.Fault; e.Event == "" {
		if r.read[sort] {
			return
		}
		r.read[sort] = true
	}
	if len(r.trace) < maxEntries {
		r.trace = append(r.trace, e)
	}
}

// begin starts the trace of a stage.
func (r *recorder) begin() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recording, r.trace, r.read, r.lastActive = true, nil, map[string]bool{}, time.Now()
}

func (r *recorder) pause() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recording, r.trace = false, nil
}

// soFar returns the stage's trace, and how long the subjects have been silent.
func (r *recorder) soFar() ([]apitrace.Entry, time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.trace), time.Since(r.lastActive)
}

func (r *recorder) writtenResources() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.written))
}

func (r *recorder) leasesOf(subject string) []types.NamespacedName {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.leases[subject]))
}
