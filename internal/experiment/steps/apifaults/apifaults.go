// Package apifaults holds the steps that cause faults between a program and the
// API server.
package apifaults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/suggest"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// Kinds names the steps.
func Kinds() step.Kinds {
	return step.Kinds{"injectAPIFault": &InjectAPIFault{}, "endAPIFault": &EndAPIFault{}, "waitQuiet": &WaitQuiet{}}
}

// InjectAPIFault puts a fault in force between one program and the API server.
// One that has hit nothing when its arm ends did not land.
type InjectAPIFault struct {
	// Name is for endAPIFault. The default is the kind.
	Name string `json:"name,omitempty"`
	step.Client
	// Kind is holdWatch, expireWatch, loseReply, crash, fail, delay, holdWrite or outage.
	Kind apiproxy.Kind `json:"kind"`
	// Resource is a plural such as jobs or jobs.batch. Without it the fault hits
	// all but Events and Leases.
	Resource string `json:"resource,omitempty"`
	// Subresource narrows requests to one such as status, or with none to the object itself.
	Subresource string `json:"subresource,omitempty"`
	// Namespace narrows the fault to one namespace.
	Namespace string `json:"namespace,omitempty"`
	// ObjectName narrows the fault to one name.
	ObjectName string `json:"objectName,omitempty"`
	// When is CEL over `object`, the event's object or the write's result, and
	// `oldObject`, its version before. An error counts as false.
	When *observe.Filter `json:"when,omitempty"`
	// Verb narrows requests to get, list, create, update, patch or delete. An apply
	// that creates is a create. A watch is held from the event of such a write.
	Verb apiproxy.Verb `json:"verb,omitempty"`
	// Skip is how many matches pass first.
	Skip int `json:"skip,omitempty"`
	// Count is the most hits. The default is no limit. A watch is held only once.
	Count int `json:"count,omitempty"`
	// Duration ends the fault that long after its first hit, or an outage after its
	// start. For delay it is how long each answer waits. Without it the fault lasts
	// until endAPIFault, or the end of the arm.
	Duration world.Duration `json:"duration,omitempty"`
	// Status is the HTTP status of fail. The default is 500.
	Status int `json:"status,omitempty"`
	// MayMiss lets the fault hit nothing.
	MayMiss bool `json:"mayMiss,omitempty"`
}

func oneOf[T ~string](field string, value T, known ...T) error {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	var names []string
	for _, name := range known {
		names = append(names, string(name))
	}
	return yamlfile.InField(field, suggest.Unknown(field, string(value), names))
}

// Validate refuses a fault that could hit nothing, or that Kubernetes could not cause.
func (f *InjectAPIFault) Validate() error {
	if resource, subresource, both := strings.Cut(f.Resource, "/"); both && f.Subresource == "" {
		f.Resource, f.Subresource = resource, subresource
	}
	wrong := func(field, why string) error { return yamlfile.InField(field, errors.New(why)) }
	narrowed := f.Resource+f.Subresource+f.Namespace+f.ObjectName+string(f.Verb) != "" || f.When != nil || f.Skip+f.Count > 0
	switch err := cmp.Or(oneOf("kind", cmp.Or(f.Kind, `""`), apiproxy.Kinds()...),
		oneOf("verb", f.Verb, apiproxy.Get, apiproxy.List, apiproxy.Create, apiproxy.Update, apiproxy.Patch, apiproxy.Delete)); {
	case err != nil:
		return err
	case f.Skip < 0 || f.Count < 0:
		return errors.New("skip and count cannot be negative")
	case f.Resource != strings.ToLower(f.Resource):
		return wrong("resource", "a resource is a plural in lower case, such as jobs")
	case f.Kind == apiproxy.Outage && narrowed:
		return wrong("kind", "an outage takes the whole API server away; to refuse some requests, use kind: fail")
	case f.Kind.OnWatches() && f.Resource == "":
		return wrong("kind", `say whose events to hold, with "resource"`)
	case f.Kind.OnWatches() && f.Subresource != "":
		return wrong("kind", `an event has no subresource; pick one with "when"`)
	case (f.Kind.OnWrites() || f.Kind.OnWatches()) && f.Verb != "" && !f.Verb.IsWrite():
		return wrong("verb", string(f.Kind)+" hits only writes: create, update, patch and delete")
	case f.Status != 0 && f.Kind != apiproxy.Fail:
		return wrong("status", "only kind: fail has a status")
	case f.Status != 0 && (f.Status < http.StatusBadRequest || f.Status > 599 || f.Status == http.StatusNotFound || f.Status == http.StatusGone):
		return wrong("status", "give an error from 400 to 599, but not 404 or 410, which would tell the client something false about the object")
	}
	return nil
}

// injections holds the faults in force, by name.
type injections map[string]*apiproxy.Injection

func (f *InjectAPIFault) name() string { return cmp.Or(f.Name, string(f.Kind)) }

// Plan changes nothing in the cluster itself.
func (f *InjectAPIFault) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return []step.Change{{Text: fmt.Sprintf("%s between %s and the API server", f.Kind, f.Client.Name)}}, nil
}

// Do returns at once: the fault waits for its first match.
func (f *InjectAPIFault) Do(_ context.Context, arm *step.Arm) ([]string, error) {
	proxy, err := step.Proxies(arm).Find(f.Client.Name)
	if err != nil {
		return nil, err
	}
	active := step.State[injections](arm)
	if earlier := active[f.name()]; earlier != nil && !earlier.Spent() {
		return nil, fmt.Errorf("an API fault named %q is in force already; give this one another name", f.name())
	}
	fault := apiproxy.Fault{
		Name: f.name(), Kind: f.Kind, Resource: f.Resource, Subresource: f.Subresource, Namespace: f.Namespace, ObjectName: f.ObjectName,
		Verb: f.Verb, Skip: f.Skip, Count: f.Count, Duration: arm.Duration(f.Duration), Status: cmp.Or(f.Status, http.StatusInternalServerError),
	}
	if f.When != nil {
		fault.When = f.When.Matches
	}
	injection := proxy.Inject(fault)
	active[f.name()] = injection
	arm.Defer(func(context.Context) error { injection.End(); return nil })
	arm.AwaitHit(step.Hit{Name: "the API fault " + f.name(), Required: true, Holding: injection.Holding, Happened: func(context.Context) (bool, error) {
		hits, whenErr := injection.Hits()
		if hits == 0 && whenErr != nil {
			arm.Logf(`the "when" of the API fault %s was never true, and at least once %v`, f.name(), whenErr)
		}
		return hits > 0 || f.MayMiss, nil
	}})
	return []string{"API fault " + f.name()}, nil
}

// EndAPIFault ends a fault of injectAPIFault, and lets go what it holds.
type EndAPIFault struct {
	// Name is the fault's name, or its kind if it was given none.
	Name string `json:"name"`
}

// Plan is empty: whether the fault landed is for the fault to say.
func (*EndAPIFault) Plan(context.Context, *step.Arm) ([]step.Change, error) { return nil, nil }

// Do is content with a fault whose duration has ended it already.
func (f *EndAPIFault) Do(_ context.Context, arm *step.Arm) ([]string, error) {
	injection := step.State[injections](arm)[f.Name]
	if injection == nil {
		return nil, fmt.Errorf("no earlier injectAPIFault is named %q", f.Name)
	}
	injection.End()
	return nil, nil
}
