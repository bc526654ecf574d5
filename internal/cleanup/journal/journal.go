// Package journal writes down how to undo each change before it is made, and
// undoes it: when the arm ends, or in `relapse clean` after a crash.
//
// Steps know nothing of it. A Scope hands out Kubernetes and Azure clients
// that journal whatever passes through them.
package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/text/redact"
)

// Journal is the undo log of one run. It is safe for concurrent use.
type Journal struct {
	run     string
	step    func(string)
	secrets redact.Set
	// clusters holds the identity of each *kube.Client's cluster.
	clusters sync.Map

	mu     sync.Mutex
	file   *file
	scopes []*Scope
	lastID int
	// progress is when an undo last succeeded. Many namespaces go one after
	// another, so patience is counted from then.
	progress time.Time
}

// New starts a journal. Its file is made with the first entry.
func New(ctx context.Context, run string) *Journal {
	j := &Journal{run: run, step: func(string) {}}
	if step, ok := ctx.Value(traceKey{}).(func(string)); ok {
		j.step = step
	}
	return j
}

type traceKey struct{}

// WithTrace makes the journals of ctx call step between any two things that
// they do. Crash tests die there.
func WithTrace(ctx context.Context, step func(name string)) context.Context {
	return context.WithValue(ctx, traceKey{}, step)
}

// entry is the undo of one change. One of its pointers is set.
type entry struct {
	ID       int                 `json:"id"`
	Scope    int                 `json:"scope"`
	Kube     *change             `json:"kube,omitempty"`
	ARM      *change             `json:"arm,omitempty"`
	Command  *command            `json:"command,omitempty"`
	Kind     *kindCluster        `json:"kind,omitempty"`
	Capacity *agentpool.Capacity `json:"capacity,omitempty"`

	// kept is left for `relapse clean` on purpose.
	kept bool
	// owners are the UIDs that a deleted object referred to, and collecting says
	// that the garbage collector had yet to deal with it at the last try.
	owners     []types.UID
	collecting bool
	// failure is why the last try at undoing it did not finish.
	failure error
}

type action string

const (
	created action = "created"
	changed action = "changed"
	deleted action = "deleted"
)

// change is what a request does to a Kubernetes object or an ARM resource.
type change struct {
	Action action `json:"action"`
	// Path is where the API serves it.
	Path string `json:"path"`
	// Version is ARM's api-version.
	Version string `json:"version,omitempty"`
	// Mark is the annotation or tag by which a created thing is known as ours.
	Mark string `json:"mark,omitempty"`
	UID  string `json:"uid,omitempty"`
	// Copy is the UID of the object that the undo has made in place of a deleted one.
	Copy string `json:"copy,omitempty"`
	fields
	// Sealed stands in for the fields of a Secret.
	Sealed []byte `json:"sealed,omitempty"`
}

// fields holds only what a change touches: for a deletion, everything.
type fields struct {
	Before object `json:"before,omitempty"`
	After  object `json:"after,omitempty"`
}

func (e *entry) String() string {
	switch {
	case e.Kube != nil:
		return describeObject(e.Kube.Path)
	case e.ARM != nil:
		return e.ARM.Path
	case e.Capacity != nil:
		return fmt.Sprintf("the count of %d of pool %s", e.Capacity.Count, e.Capacity.Pool)
	case e.Command != nil:
		return e.Command.String()
	default:
		return "kind cluster " + e.Kind.Name
	}
}

// add returns once e is on disk. After an error the change must not be made.
func (j *Journal) add(s *Scope, where place, e *entry) error {
	if err := j.write(s, where, e); err != nil {
		return fmt.Errorf("%s is left alone, because its undo cannot be written down: %w", e, err)
	}
	j.step("recorded")
	return nil
}

func (j *Journal) write(s *Scope, where place, e *entry) (err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.file == nil {
		if j.file, err = createFile(j.run); err != nil {
			return err
		}
	}
	j.lastID++
	e.ID, e.Scope = j.lastID, s.id
	r := record{Entry: e}
	if e.Capacity != nil {
		r.Format = format
	}
	if !s.placed {
		r.Place = &where
	}
	if err := j.file.append(r, true); err != nil {
		return err
	}
	if !s.placed {
		s.place, s.placed = where, true
	}
	s.entries = append(s.entries, e)
	return nil
}

// identify notes the UID that a created object was given, in a field of e. Without the
// note the object is still known by its mark or its content, so a failure to write it is no error.
func (j *Journal) identify(e *entry, field *string, uid string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	*field = uid
	_ = j.file.append(record{Entry: e}, false)
}

// strike drops entries that need no undo, or no more. Undoing twice does no
// harm, so a full disk must not stop the clean-up here.
func (j *Journal) strike(s *Scope, entries ...*entry) {
	if len(entries) == 0 {
		return
	}
	j.mu.Lock()
	var r record
	for _, e := range entries {
		r.Done = append(r.Done, e.ID)
	}
	_ = j.file.append(r, false)
	s.entries = slices.DeleteFunc(s.entries, func(e *entry) bool { return slices.Contains(entries, e) })
	j.progress = time.Now()
	j.mu.Unlock()
	j.step("struck")
}

func (j *Journal) idleSince(start time.Time) time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	return min(time.Since(start), time.Since(j.progress))
}

// Close undoes what the scopes have not, awaits the namespaces that are still
// going, and removes the file unless something remains. Its error lists that.
func (j *Journal) Close(ctx context.Context) error {
	j.mu.Lock()
	scopes := slices.Clone(j.scopes)
	j.mu.Unlock()
	slices.Reverse(scopes)

	// Arms go first: the other scopes hold their lease or their cluster.
	var arms, others []*Scope
	for _, s := range scopes {
		s.end()
		s.dropDisposable()
		switch {
		case s.tried:
		case s.place.Namespace != "":
			s.startNamespace(ctx)
			arms = append(arms, s)
		default:
			others = append(others, s)
		}
	}
	start := time.Now()
	for _, s := range arms {
		s.undo(ctx, start)
	}
	var all sync.WaitGroup
	for _, s := range others {
		all.Go(func() { s.undo(ctx, time.Now()) })
	}
	all.Wait()
	return errors.Join(j.remains(scopes...), j.closeFile())
}

func (j *Journal) closeFile() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.file == nil {
		return nil
	}
	if j.file.damage != nil || slices.ContainsFunc(j.scopes, func(s *Scope) bool { return len(s.entries) > 0 }) {
		return errors.Join(j.file.damage, j.file.close())
	}
	return j.file.remove()
}
