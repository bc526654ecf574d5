package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// requestTimeout outlasts the 34s that an API server gives a write.
	requestTimeout = time.Minute
	// refusalPatience outlasts the second for which a policy or webhook that
	// has just been removed goes on refusing.
	refusalPatience = 10 * time.Second
)

var (
	errGoing        = errors.New("it is still being deleted")
	errOtherCluster = errors.New("this is not the cluster that was changed")
)

// Undo puts back what the scope has changed, and admits no further change. Its
// error lists what remains. Where only the arm's namespace is to go, which no
// later arm can trip over, it starts the deletion and Close awaits it.
func (s *Scope) Undo(ctx context.Context) error {
	s.end()
	if s.startNamespace(ctx) {
		return nil
	}
	s.undo(ctx, time.Now())
	return s.j.remains(s)
}

func (s *Scope) startNamespace(ctx context.Context) (going bool) {
	pending := s.pending()
	if len(pending) != 1 || !s.isNamespace(pending[0]) {
		return false
	}
	if pending[0].failure == nil {
		s.sweep(ctx, onCluster)
	}
	return errors.Is(pending[0].failure, errGoing)
}

// undo starts with the cluster, so that pods have let go of their nodes and
// disks before those are deleted, and comes back to it for what Azure held up.
func (s *Scope) undo(ctx context.Context, start time.Time) {
	s.sweep(ctx, func(e *entry) bool { return e.ARM == nil && e.Kind == nil })
	if slices.ContainsFunc(s.pending(), func(e *entry) bool { return e.ARM != nil || e.Kind != nil }) {
		s.settle(ctx, start, func(e *entry) bool { return errors.Is(e.failure, errGoing) })
		s.sweep(ctx, func(e *entry) bool { return e.ARM != nil })
		// A command such as terraform destroy may have failed on a resource that has now gone.
		s.sweep(ctx, func(e *entry) bool { return e.Command != nil || e.Kind != nil })
		start = time.Now()
	}
	s.settle(ctx, start, onCluster)
	s.tried = true
}

func onCluster(e *entry) bool { return e.Kube != nil }

// settle tries the cluster's entries again for as long as one of those that it
// awaits may yet succeed.
func (s *Scope) settle(ctx context.Context, start time.Time, awaits func(*entry) bool) {
	hopeful := func(e *entry) bool {
		patience := s.place.DefaultTimeout
		if !errors.Is(e.failure, errGoing) {
			patience = min(patience, refusalPatience)
		}
		_, final := errors.AsType[finalError](e.failure)
		return awaits(e) && !final && s.j.idleSince(start) < patience
	}
	for pause := 20 * time.Millisecond; slices.ContainsFunc(s.pending(), hopeful); pause = min(2*pause, 250*time.Millisecond) {
		if sleep(ctx, pause) != nil {
			return
		}
		s.sweep(ctx, onCluster)
	}
}

// finalError is a failure that another try would not mend.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// sweep tries once to undo the entries that it is told to, latest first.
func (s *Scope) sweep(ctx context.Context, wanted func(*entry) bool) {
	todo := slices.DeleteFunc(s.pending(), func(e *entry) bool { return !wanted(e) })
	var unreachable error
	if slices.ContainsFunc(todo, func(e *entry) bool { return e.Kube != nil || e.Command != nil }) {
		unreachable = s.checkCluster(ctx)
	}
	// An object's earlier changes wait for its later ones.
	stuck := map[string]error{}
	for len(todo) > 0 {
		batch := together(todo)
		todo = slices.DeleteFunc(todo, func(e *entry) bool { return slices.Contains(batch, e) })
		first := batch[0]
		var did string
		err := stuck[first.subject()]
		switch {
		case errors.Is(unreachable, errNoCluster) && first.Kube != nil:
		case unreachable != nil && !errors.Is(unreachable, errNoCluster) && first.Capacity == nil:
			err = unreachable
		case err == nil:
			did, err = s.revert(ctx, batch)
		}
		if err != nil {
			stuck[first.subject()] = err
			for _, e := range batch {
				e.failure = err
			}
			continue
		}
		s.j.step("undone")
		s.j.strike(s, batch...)
		if did != "" && s.undone != nil {
			s.undone(s.j.secrets.String(did + " " + first.String()))
		}
	}
}

// together returns the first entry and, if it is an update, the updates of the
// same thing that led to it. They are undone in one write, or undoing a remedy
// would bring the fault back for a moment.
func together(todo []*entry) []*entry {
	isUpdate := func(e *entry) bool { return e.change() != nil && e.change().Action == changed }
	batch := []*entry{todo[0]}
	for _, e := range todo[1:] {
		if e.subject() != todo[0].subject() {
			continue
		}
		if !isUpdate(e) || !isUpdate(todo[0]) {
			break
		}
		batch = append(batch, e)
	}
	return batch
}

func (e *entry) change() *change {
	if e.Kube != nil {
		return e.Kube
	}
	return e.ARM
}

func (e *entry) subject() string {
	switch {
	case e.Kube != nil:
		return e.Kube.Path
	case e.ARM != nil:
		return strings.ToLower(e.ARM.Path)
	}
	return fmt.Sprint(e.ID)
}

// revert says what it did, or "" if there was nothing to do.
func (s *Scope) revert(ctx context.Context, batch []*entry) (did string, err error) {
	switch first := batch[0]; {
	case first.Kube != nil:
		return s.revertObject(ctx, batch)
	case first.ARM != nil:
		return s.revertResource(ctx, batch)
	case first.Capacity != nil:
		return s.restoreCapacity(ctx, first)
	case first.Command != nil:
		return "ran", s.run(ctx, first.Command)
	default:
		return "removed", first.Kind.remove()
	}
}

func (s *Scope) checkCluster(ctx context.Context) error {
	if s.place.Cluster == "" || s.reach != nil && s.place.Disposable && !s.place.Managed {
		return nil
	}
	if s.reach != nil && s.site.Kube == nil {
		if err := s.reach.cluster(ctx, s); err != nil {
			return finalError{err}
		}
	}
	uid, err := clusterUID(ctx, s.site.Kube)
	if err == nil && uid != s.place.Cluster {
		err = finalError{fmt.Errorf("%s: %w", s.site.Kube.Config.Host, errOtherCluster)}
	}
	return err
}

func (s *Scope) leave(e *entry, why string) {
	s.site.Note(fmt.Sprintf("left %s as it is: %s", e, why))
}

func (s *Scope) leaveFields(e *entry, fields []string) {
	if len(fields) > 0 {
		s.site.Note(fmt.Sprintf("left %s of %s: someone else has changed it since", strings.Join(fields, ", "), e))
	}
}

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}
