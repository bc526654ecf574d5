package apiproxy

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Kind is a kind of fault.
type Kind string

const (
	// HoldWatch keeps back the events of a resource, and then delivers them all, in order.
	HoldWatch Kind = "holdWatch"
	// ExpireWatch keeps them back, and then ends the watch with a 410.
	ExpireWatch Kind = "expireWatch"
	// LoseReply answers 504 to a write that was made.
	LoseReply Kind = "loseReply"
	// Crash kills the client after a write was made, and restarts it.
	Crash Kind = "crash"
	// Fail answers with an error, and changes nothing.
	Fail Kind = "fail"
	// Delay passes a request on, and keeps its answer back.
	Delay Kind = "delay"
	// HoldWrite keeps a write from the server until the fault ends.
	HoldWrite Kind = "holdWrite"
	// Outage closes every connection.
	Outage Kind = "outage"
)

// Kinds lists every kind.
func Kinds() []Kind {
	return []Kind{HoldWatch, ExpireWatch, LoseReply, Crash, Fail, Delay, HoldWrite, Outage}
}

// OnWatches says that the kind hits events, and not requests.
func (k Kind) OnWatches() bool { return k == HoldWatch || k == ExpireWatch }

// OnWrites says that the kind hits only writes.
func (k Kind) OnWrites() bool { return k == LoseReply || k == Crash || k == HoldWrite }

// NoSubresource, as a fault's Subresource, matches only requests for the object itself.
const NoSubresource = "none"

// Fault says what to hit, and how. An empty field matches anything, except that
// without a Resource, Events and Leases are spared.
type Fault struct {
	Name string
	Kind Kind
	// Resource is a plural, which may be followed by a dot and its group.
	Resource, Subresource string
	Namespace, ObjectName string
	Verb                  Verb
	// When narrows the fault by the object and its previous version. Either may be nil.
	When func(ctx context.Context, object, previous map[string]any) (bool, error)
	// Skip is how many matches pass first, and Count, if set, the most hits.
	Skip, Count int
	// Duration, if set, ends the fault that long after its first hit, or an outage
	// after its start. For Delay it is how long each answer waits.
	Duration time.Duration
	// Status is the answer of Fail.
	Status int
}

func (f Fault) covers(r Record) bool {
	if f.Resource == "" {
		return r.Resource != "events" && r.Resource != "leases"
	}
	return f.Resource == r.Resource || f.Resource == r.Resource+"."+r.Group
}

// mayMatch goes by all that can be told without the object.
func (f Fault) mayMatch(r Record) bool {
	return f.covers(r) && !r.DryRun && (f.Namespace == "" || f.Namespace == r.Namespace) &&
		(f.Subresource == "" || f.Subresource == r.Subresource || f.Subresource == NoSubresource && r.Subresource == "") &&
		(!f.Kind.OnWrites() || r.Verb.IsWrite())
}

// Injection is a fault in force.
type Injection struct {
	Fault
	proxy *Proxy
	ended chan struct{}
	end   sync.Once

	mu            sync.Mutex
	matches, hits int
	// seen keeps an event that reaches the client on two watches from matching twice.
	seen    map[string]bool
	whenErr error
}

// Inject puts a fault in force.
func (p *Proxy) Inject(f Fault) *Injection {
	in := &Injection{Fault: f, proxy: p, ended: make(chan struct{}), seen: map[string]bool{}}
	p.mu.Lock()
	p.injections = append(p.injections, in)
	p.mu.Unlock()
	if f.Kind == Outage {
		in.endAfterDuration()
		p.enforceOutage()
	}
	return in
}

// End ends the fault, and lets go what it holds.
func (in *Injection) End() {
	in.end.Do(func() {
		p := in.proxy
		p.mu.Lock()
		p.injections = slices.DeleteFunc(slices.Clone(p.injections), func(other *Injection) bool { return other == in })
		p.mu.Unlock()
		close(in.ended)
	})
}

// Ended is closed once the fault has ended.
func (in *Injection) Ended() <-chan struct{} { return in.ended }

// Spent says that the fault has ended, or has made its last hit and holds nothing.
func (in *Injection) Spent() bool {
	select {
	case <-in.ended:
		return true
	default:
		hits, _ := in.Hits()
		return in.Count > 0 && hits >= in.Count && slices.Contains([]Kind{Fail, LoseReply, Crash}, in.Kind)
	}
}

// Holding says that the fault keeps something back that its duration will let go.
func (in *Injection) Holding() bool {
	hits, _ := in.Hits()
	return hits > 0 && in.Duration > 0 && (in.Kind.OnWatches() || in.Kind == HoldWrite || in.Kind == Outage) && !in.Spent()
}

// Hits counts what the fault has hit. whenErr is the latest error of When, which
// counts as no match.
func (in *Injection) Hits() (hits int, whenErr error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.hits, in.whenErr
}

func (in *Injection) endAfterDuration() {
	if in.Duration > 0 {
		p := in.proxy
		p.count(&p.activity.TimedFaults, 1)
		timer := time.AfterFunc(in.Duration, in.End)
		go func() {
			<-in.ended
			timer.Stop()
			p.count(&p.activity.TimedFaults, -1)
		}()
	}
}

func (p *Proxy) active(kinds ...Kind) (active []*Injection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, in := range p.injections {
		if slices.Contains(kinds, in.Kind) {
			active = append(active, in)
		}
	}
	return active
}

// strikes says whether the fault hits a request or an event, and counts the hit.
func (in *Injection) strikes(ctx context.Context, r Record) bool {
	if !in.mayMatch(r) || in.Verb != "" && !r.isVerb(in.Verb) || in.ObjectName != "" && in.ObjectName != r.Name || !in.when(ctx, r) {
		return false
	}
	in.mu.Lock()
	if event := string(r.Event) + r.UID + r.Version; !in.seen[event] || r.Event == "" {
		in.matches++
		in.seen[event] = true
	}
	struck := in.matches > in.Skip && (in.Count == 0 || in.hits < in.Count) && (in.hits == 0 || !in.Kind.OnWatches())
	if struck {
		in.hits++
	}
	first := struck && in.hits == 1
	in.mu.Unlock()
	if first && in.Kind != Delay {
		in.endAfterDuration()
	}
	if struck {
		in.announce("at " + r.String())
	}
	return struck
}

func (in *Injection) when(ctx context.Context, r Record) bool {
	if in.When == nil {
		return true
	}
	var matches bool
	var previous map[string]any
	object, err := r.Object.Decode()
	if err == nil {
		previous, err = r.Previous.Decode()
	}
	if err == nil {
		matches, err = in.When(ctx, object, previous)
	}
	if err != nil {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.whenErr = err
	}
	return matches
}

func (in *Injection) hit(what string) {
	in.mu.Lock()
	in.hits++
	in.mu.Unlock()
	in.announce(what)
}

func (in *Injection) announce(what string) {
	if options := in.proxy.options; options.OnHit != nil {
		options.OnHit(fmt.Sprintf("%s: %s %s", in.Kind, options.Client, what))
	}
}
