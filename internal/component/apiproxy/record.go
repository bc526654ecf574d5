package apiproxy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/watch"
)

// Verb is what a request does.
type Verb string

// An apply that creates is a Create, and a watch that streams a list is a List.
const (
	Get    Verb = "get"
	List   Verb = "list"
	Watch  Verb = "watch"
	Create Verb = "create"
	Update Verb = "update"
	Patch  Verb = "patch"
	Delete Verb = "delete"
)

// IsWrite says whether the verb changes something.
func (v Verb) IsWrite() bool { return slices.Contains([]Verb{Create, Update, Patch, Delete}, v) }

// Record is one answered request, or one event that reached the client. It holds
// no credentials, and what it saves holds nothing of an object but its identity.
type Record struct {
	At     time.Time `json:"at"`
	Client string    `json:"client"`
	// Verb is set for a request, and Event for an event.
	Verb  Verb            `json:"verb,omitempty"`
	Event watch.EventType `json:"event,omitempty"`

	Group       string `json:"group,omitempty"`
	Resource    string `json:"resource"`
	Subresource string `json:"subresource,omitempty"`
	Namespace   string `json:"namespace,omitempty"`
	Name        string `json:"name,omitempty"`
	// UID and Version are those of the object that was written or delivered.
	UID     string `json:"uid,omitempty"`
	Version string `json:"resourceVersion,omitempty"`
	DryRun  bool   `json:"dryRun,omitempty"`

	// Status is the API server's answer, and 0 if the request did not reach it.
	Status int `json:"status,omitempty"`
	// Unchanged says that a write went through, and left its object as it was.
	Unchanged bool `json:"unchanged,omitempty"`
	// Fault names the fault that hit it.
	Fault string `json:"fault,omitempty"`

	// Object is the result of a write, or the object of an event. Previous is the
	// version before it, if that has passed through the proxy.
	Object, Previous Encoded `json:"-"`
}

// Succeeded says that the API server has done what was asked.
func (r Record) Succeeded() bool { return r.Status/100 == 2 }

// Routine says that the record is bookkeeping which any program does: an Event, a
// Lease, a dry run, or a request for a token or a review.
func (r Record) Routine() bool {
	reviews := r.Group == "authentication.k8s.io" || r.Group == "authorization.k8s.io"
	return r.DryRun || reviews || r.Resource == "events" || r.Resource == "leases" || r.Subresource == "token"
}

// String reads "update jobs/status work" or "MODIFIED jobs work".
func (r Record) String() string {
	resource := strings.TrimSuffix(r.Resource+"/"+r.Subresource, "/")
	return strings.TrimSpace(fmt.Sprintf("%s %s %s", cmp.Or(string(r.Verb), string(r.Event)), resource, r.Name))
}

// isVerb takes an event for the write that caused it.
func (r Record) isVerb(v Verb) bool {
	events := map[Verb]watch.EventType{Create: watch.Added, Update: watch.Modified, Patch: watch.Modified, Delete: watch.Deleted}
	return r.Verb == v || r.Event != "" && r.Event == events[v]
}

func (r Record) key() string { return r.Group + "/" + r.Resource + "/" + r.Namespace + "/" + r.Name }

func (p *Proxy) record(r Record) {
	if p.options.Record != nil {
		r.At, r.Client = time.Now(), p.options.Client
		p.options.Record(r)
	}
}
