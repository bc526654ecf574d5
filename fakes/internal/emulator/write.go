package emulator

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/relapse/relapse/fakes/internal/doc"
)

// write does what ARM does with every PUT and PATCH before a provider sees it.
func (s *Server) write(c *call, next handler) (reply, error) {
	if err := beingDeleted(cmp.Or(c.resource, c.parent)); err != nil {
		return reply{}, err
	}
	if err := c.mayWrite(); err != nil {
		return reply{}, err
	}
	if c.kind.model != nil {
		if err := c.decode(c.kind.model()); err != nil {
			return reply{}, err
		}
	}
	if err := checkTags(c.body); err != nil {
		return reply{}, err
	}
	dropEnvelope(c.body)
	if c.kind.topLevel() || c.kind.name == groupType {
		if err := c.settleLocation(); err != nil {
			return reply{}, err
		}
	}
	return next(c)
}

// dropEnvelope removes the read-only fields that a client sends back after a GET.
func dropEnvelope(body doc.Object) {
	body.Delete("id", "name", "type", "etag", "eTag", "systemData", "properties.provisioningState")
	body.Fill(doc.Object{"properties": doc.Object{}})
}

func (c *call) settleLocation() error {
	wanted := regionName(c.body.Text("location"))
	switch {
	case c.resource == nil && wanted == "":
		return badRequest("LocationRequired", "The location property is required for this definition.")
	case c.resource != nil && wanted != "" && wanted != c.resource.region():
		code := "InvalidResourceLocation"
		if c.kind.name == groupType {
			code = "InvalidResourceGroupLocation"
		}
		return conflict(code, "'%s' already exists in location '%s', and cannot move to '%s'.", c.name, c.resource.region(), wanted)
	}
	c.body.Set("location", cmp.Or(wanted, c.resource.region()))
	return nil
}

func beingDeleted(r *resource) error {
	for ; r != nil; r = r.parent {
		switch {
		case r.doomed > 0 && r.is(groupType):
			return conflict("ResourceGroupBeingDeleted", "The resource group '%s' is in deprovisioning state and cannot perform this operation.", r.name)
		case r.doomed > 0:
			return conflict("OperationNotAllowed", "The operation is not allowed, because '%s' is being deleted.", r.name)
		}
	}
	return nil
}

// mayWrite checks for running operations, then If-Match and If-None-Match.
func (c *call) mayWrite() error {
	if c.kind.busy != nil {
		if err := c.kind.busy(c); err != nil {
			return err
		}
	}
	if c.resource != nil && c.Header.Get("If-None-Match") == "*" {
		return refuse(http.StatusPreconditionFailed, "PreconditionFailed", "If-None-Match is *, and '%s' already exists.", c.name)
	}
	wanted := c.Header.Get("If-Match")
	switch {
	case wanted == "":
		return nil
	case c.resource == nil:
		return refuse(http.StatusPreconditionFailed, "PreconditionFailed", "If-Match is set, and '%s' does not exist.", c.name)
	case wanted == "*" || c.kind.etag == nil:
		return nil
	}
	bare := func(etag string) string { return strings.Trim(strings.TrimPrefix(etag, "W/"), `"`) }
	current := c.kind.etag(c.resource)
	if bare(wanted) == bare(current) {
		return nil
	}
	e := refuse(http.StatusPreconditionFailed, "PreconditionFailed", "Etag provided in if-match header %q does not match etag %s of resource.", bare(wanted), current)
	if c.kind.provider() == networkProvider {
		e.Details = []*azureError{{Code: "PreconditionFailedEtagMismatch", Message: e.Message}}
		e.Message = "Precondition failed."
	}
	return e
}

// inherit gives the body whatever it leaves out and the resource has. The
// values at whole are never mixed: the body's, if it has one, replaces the old.
func (c *call) inherit(whole ...string) {
	if c.resource != nil {
		inherit(c.body, c.resource.body, whole...)
	}
}

func inherit(body, old doc.Object, whole ...string) {
	old = old.Clone()
	for _, path := range whole {
		if body.Has(path) {
			old.Delete(path)
		}
	}
	body.Fill(old)
}

// keep makes the values at paths read-only: they stay as they are, whatever the body says.
func (c *call) keep(paths ...string) {
	for _, path := range paths {
		c.body.Delete(path)
		if c.resource != nil {
			c.body.Set(path, c.resource.body.Get(path))
		}
	}
}

// unchanged refuses a body that gives one of paths a new value.
func unchanged(old *resource, body doc.Object, paths ...string) error {
	for _, path := range paths {
		if old == nil || doc.Equal(old.body.Get(path), body.Get(path)) {
			continue
		}
		if text := body.Text(path); text == "" || !strings.EqualFold(text, old.body.Text(path)) {
			e := badRequest("PropertyChangeNotAllowed", "Changing property '%s' of '%s' is not allowed.", path, old.name)
			e.Target = path
			return e
		}
	}
	return nil
}

// asPut serves a PATCH by completing its body.
func asPut(put handler) handler {
	return func(c *call) (reply, error) {
		c.inherit("tags")
		return put(c)
	}
}

func (s *Server) delete(c *call) (reply, error) {
	r := c.resource
	if err := c.mayWrite(); err != nil {
		return reply{}, err
	}
	if r.kind.needed != nil {
		if err := r.kind.needed(r); err != nil {
			return reply{}, err
		}
	}
	r.doomed++
	op := s.begin(c, task{
		state: deleting, instant: r.kind.deletesAtOnce && len(r.running) == 0,
		work:  func(ctx context.Context) error { return s.destroy(ctx, r) },
		after: func(error) { r.doomed-- },
	})
	if op.status == succeeded {
		s.forget(r)
		return reply{status: http.StatusOK}, nil
	}
	return op.accepted(c), nil
}

// destroy ends r's operations, frees what it holds, and removes it with all below it.
func (s *Server) destroy(ctx context.Context, r *resource) error {
	r.doomed++
	defer func() { r.doomed-- }()
	s.preempt(r)
	if r.gone {
		return nil
	}
	if r.kind.release != nil {
		if err := r.kind.release(ctx, r); err != nil {
			return err
		}
	}
	s.forget(r)
	return nil
}

// preempt cancels the operations on and below r, other than deletions, and waits for them to end.
func (s *Server) preempt(r *resource) {
	code := "OperationPreempted"
	if r.kind.provider() == aksProvider {
		code = "AKSOperationPreemptedByDelete"
	}
	for _, op := range slices.Clone(r.running) {
		if op.state != deleting {
			op.cancel(conflict(code, "The operation was preempted by the deletion of '%s'.", r.name))
			s.await(op)
		}
	}
	for _, child := range slices.Clone(r.children) {
		s.preempt(child)
	}
}
