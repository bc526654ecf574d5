package emulator

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/relapse/relapse/fakes/internal/doc"
)

const (
	aksProvider     = "Microsoft.ContainerService"
	computeProvider = "Microsoft.Compute"
	networkProvider = "Microsoft.Network"
)

// The terminal provisioning states, and the commonest others.
const (
	succeeded = "Succeeded"
	failed    = "Failed"
	canceled  = "Canceled"
	creating  = "Creating"
	updating  = "Updating"
	deleting  = "Deleting"
)

type handler func(*call) (reply, error)

// kind is a resource type. Only name and put are required.
type kind struct {
	name string
	// model returns the SDK's type for a body, which vets the types of its fields.
	model func() any

	put, patch handler
	// actions are the POSTs and reads the GETs below a resource, by lowercase name.
	actions, reads map[string]handler

	// missing replaces the usual answer for a name that does not exist, unless it returns nil.
	missing func(*call) error
	// busy refuses a write because of a running operation.
	busy func(*call) error
	etag func(*resource) string
	// show adds what is computed to a copy of the stored body.
	show func(*resource, doc.Object)
	// needed refuses to delete a resource.
	needed func(*resource) error
	// deletesAtOnce answers 200 to a DELETE that no fault strikes. Such a kind has no release.
	deletesAtOnce bool
	// release frees what a resource holds, before it and its children go.
	release func(context.Context, *resource) error
}

func (k *kind) provider() string {
	provider, _, _ := strings.Cut(k.name, "/")
	return provider
}

func (k *kind) topLevel() bool { return k.name != groupType && strings.Count(k.name, "/") == 1 }

func (k *kind) id(parent *resource, name string) string {
	if k.topLevel() {
		return parent.id + "/providers/" + k.name + "/" + name
	}
	return parent.id + "/" + path.Base(k.name) + "/" + name
}

// resource is a node in the tree of subscriptions, groups and what they hold.
type resource struct {
	kind     *kind // nil for a subscription
	id, name string
	parent   *resource
	children []*resource
	// serial orders resources by creation.
	serial int
	guid   string

	// body is what was written, with defaults. What is computed is left to kind.show.
	body    doc.Object
	state   string
	version int
	running []*operation
	// doomed counts the deletions under way, and gone is set by the first to finish.
	doomed int
	gone   bool

	// What ARM does not show, by kind.
	cluster  *clusterState
	pool     *poolState
	scaleSet *scaleSetState
	instance *instanceState
	disk     *diskState
}

func (s *Server) kind(name string) *kind { return s.kinds[strings.ToLower(name)] }

// find returns the resource of that type and id, or nil.
func (s *Server) find(kind, id string) *resource {
	if r := s.resources[strings.ToLower(id)]; r != nil && r.is(kind) {
		return r
	}
	return nil
}

func (s *Server) child(parent *resource, kind, name string) *resource {
	return s.find(kind, s.kind(kind).id(parent, name))
}

func (s *Server) subscription(id string) *resource {
	key := "/subscriptions/" + strings.ToLower(id)
	if s.resources[key] == nil {
		s.resources[key] = &resource{id: key, name: strings.ToLower(id)}
	}
	return s.resources[key]
}

func (s *Server) create(parent *resource, kind, name string, body doc.Object) *resource {
	s.created++
	r := &resource{
		kind: s.kind(kind), name: name, parent: parent, serial: s.created, guid: uuid.NewString(),
		body: body.Clone(), state: succeeded, version: 1,
	}
	r.id = r.kind.id(parent, name)
	s.resources[strings.ToLower(r.id)] = r
	parent.children = append(parent.children, r)
	return r
}

// store creates the resource that c names or replaces its body, and returns 201 or 200 to match.
func (s *Server) store(c *call) int {
	if c.resource == nil {
		c.resource = s.create(c.parent, c.kind.name, c.name, c.body)
		return http.StatusCreated
	}
	c.resource.replace(c.body)
	return http.StatusOK
}

// replace keeps the ETag if nothing changes, as ARM does.
func (r *resource) replace(body doc.Object) (changed bool) {
	if doc.Equal(r.body, body) {
		return false
	}
	r.body = body.Clone()
	r.version++
	return true
}

func (r *resource) set(path string, value any) {
	body := r.body.Clone()
	body.Set(path, value)
	r.replace(body)
}

// forget drops r and all below it, without asking anyone.
func (s *Server) forget(r *resource) {
	if r.gone {
		return
	}
	r.gone = true
	for len(r.children) > 0 {
		s.forget(r.children[len(r.children)-1])
	}
	delete(s.resources, strings.ToLower(r.id))
	if i, found := slices.BinarySearchFunc(r.parent.children, r, byCreation); found {
		r.parent.children = slices.Delete(r.parent.children, i, i+1)
	}
}

func byCreation(a, b *resource) int { return cmp.Compare(a.serial, b.serial) }

func (r *resource) is(kind string) bool { return r.kind != nil && r.kind.name == kind }

// list returns r's children of one type, oldest first.
func (r *resource) list(kind string) []*resource {
	return slices.DeleteFunc(slices.Clone(r.children), func(child *resource) bool { return !child.is(kind) })
}

// everywhere returns the resources of one type in all subscriptions, oldest first.
func (s *Server) everywhere(kind string) []*resource {
	var found []*resource
	for _, r := range s.resources {
		if r.is(kind) {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, byCreation)
	return found
}

// root returns the subscription that holds r.
func (r *resource) root() *resource {
	for r.parent != nil {
		r = r.parent
	}
	return r
}

// top returns the top-level resource that is r or holds it.
func (r *resource) top() *resource {
	for !r.kind.topLevel() {
		r = r.parent
	}
	return r
}

func (r *resource) region() string {
	if r == nil {
		return ""
	}
	return cmp.Or(r.body.Text("location"), r.parent.region())
}

// view is r as a GET returns it.
func (r *resource) view() doc.Object {
	view := r.body.Clone()
	view["id"], view["name"], view["type"] = r.id, r.name, r.kind.name
	view.Set("properties.provisioningState", r.state)
	if r.kind.etag != nil && r.kind.provider() != aksProvider {
		view["etag"] = r.kind.etag(r)
	}
	if r.kind.show != nil {
		r.kind.show(r, view)
	}
	return view
}

func (r *resource) reply(status int) reply {
	answer := reply{status: status, header: http.Header{}, body: r.view()}
	if r.kind.etag != nil && r.kind.provider() != aksProvider {
		answer.header.Set("Etag", r.kind.etag(r))
	}
	return answer
}

func views(resources []*resource) []doc.Object {
	list := make([]doc.Object, len(resources))
	for i, r := range resources {
		list[i] = r.view()
	}
	return list
}

// references is ARM's way to point at other resources.
func references(ids []string) any {
	if len(ids) == 0 {
		return nil
	}
	list := make([]doc.Object, len(ids))
	for i, id := range ids {
		list[i] = doc.Object{"id": id}
	}
	return list
}

// derivedGUID is a GUID that stays the same for one resource and purpose.
func (r *resource) derivedGUID(purpose any) string {
	return uuid.NewSHA1(uuid.Nil, fmt.Appendln(nil, r.guid, purpose)).String()
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
