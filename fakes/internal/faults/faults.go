// Package faults decides which requests and which boots go wrong. Each
// decision is a function of the seed and of that fault's own history, so
// requests outside its scope never shift it.
package faults

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/text/glob"
)

// Request is what a fault's scope is matched against.
type Request struct {
	Operation, Path, Region string
}

// Hit is a fault that has struck.
type Hit struct {
	emulatorapi.Fault
	// Removed is closed when the fault is removed.
	Removed <-chan struct{}
}

// Set is the faults in force. It may be used from many goroutines.
type Set struct {
	seed Seed

	mu     sync.Mutex
	issued int
	faults []*fault
	losses []*emulatorapi.LabelLoss
}

type fault struct {
	emulatorapi.Fault
	// seen counts by operation, so that a watcher's reads do not decide which write fails.
	seen    map[string]int
	removed chan struct{}
}

// NewSet returns a set with no faults.
func NewSet(seed Seed) *Set { return &Set{seed: seed} }

func (s *Set) nextID() string {
	s.issued++
	return strconv.Itoa(s.issued)
}

// Add starts a fault, and returns it with its ID.
func (s *Set) Add(f emulatorapi.Fault) emulatorapi.Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	f.ID, f.Hits = s.nextID(), 0
	s.faults = append(s.faults, &fault{
		Fault: f, seen: map[string]int{}, removed: make(chan struct{}),
	})
	return f
}

// inScope ignores case, as Azure does. Only * is a wildcard.
func inScope(pattern, name string) bool {
	return pattern == "" || glob.Match(glob.Only("*", strings.ToLower(pattern)), strings.ToLower(name))
}

// List returns the faults in the order they were added.
func (s *Set) List() []emulatorapi.Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := []emulatorapi.Fault{}
	for _, f := range s.faults {
		list = append(list, f.Fault)
	}
	return list
}

// Remove ends a fault and releases what it holds.
func (s *Set) Remove(id string) (emulatorapi.Fault, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, f := range s.faults {
		if f.ID == id {
			s.faults = slices.Delete(s.faults, i, i+1)
			close(f.removed)
			return f.Fault, true
		}
	}
	return emulatorapi.Fault{}, false
}

// Strike returns the oldest fault of those kinds that hits the request, or nil.
func (s *Set) Strike(r Request, kinds ...emulatorapi.Kind) *Hit {
	s.mu.Lock()
	defer s.mu.Unlock()
	operation := strings.ToLower(r.Operation)
	for _, f := range s.faults {
		if !slices.Contains(kinds, f.Kind) || !f.covers(r) {
			continue
		}
		f.seen[operation]++
		if s.seed.chance(f.Probability, f.Kind, operation, f.seen[operation]) {
			f.Hits++
			return &Hit{Fault: f.Fault, Removed: f.removed}
		}
	}
	return nil
}

func (f *fault) covers(r Request) bool {
	return (f.Count == 0 || f.Hits < f.Count) && unsetOr(f.Region, r.Region) &&
		inScope(f.Operation, r.Operation) && inScope(f.Resource, r.Path)
}

func unsetOr(scope, value string) bool { return scope == "" || strings.EqualFold(scope, value) }
