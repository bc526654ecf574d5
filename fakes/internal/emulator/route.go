package emulator

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/relapse/relapse/fakes/internal/doc"
)

// call is one ARM request.
type call struct {
	*http.Request
	version   string
	operation string
	region    string
	raw       []byte
	body      doc.Object

	// The path is a subscription, then kinds and names in turn, then a tail. A list lacks the last name.
	subscription string
	kinds        []*kind
	names        []string
	tail         []string

	// The last kind and name, and what they resolve to. resource is nil if it does not exist.
	kind             *kind
	name             string
	parent, resource *resource
}

var apiVersion = regexp.MustCompile(`^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])(-[A-Za-z]+)?$`)

func (s *Server) parse(r *http.Request) *call {
	c := &call{Request: r, version: r.URL.Query().Get("api-version")}
	rest := strings.FieldsFunc(r.URL.Path, func(r rune) bool { return r == '/' })
	if len(rest) >= 2 && strings.EqualFold(rest[0], "subscriptions") {
		c.subscription, rest = rest[1], rest[2:]
	}
	for c.subscription != "" && len(rest) > 0 {
		var k *kind
		switch {
		case c.kind == nil && strings.EqualFold(rest[0], "resourceGroups"):
			k = s.kind(groupType)
		case c.kind != nil && c.kind.name != groupType:
			k = s.kind(c.kind.name + "/" + rest[0])
		case len(rest) >= 3 && strings.EqualFold(rest[0], "providers") && (c.kind != nil || len(rest) == 3):
			if k = s.kind(rest[1] + "/" + rest[2]); k != nil && k.topLevel() {
				rest = rest[2:]
			} else {
				k = nil
			}
		}
		if k == nil {
			break
		}
		c.kinds, c.kind, c.name, rest = append(c.kinds, k), k, "", rest[1:]
		if len(rest) > 0 {
			c.names, c.name, rest = append(c.names, rest[0]), rest[0], rest[1:]
		}
	}
	c.tail = rest
	c.operation = c.operationName()
	return c
}

// operationName is the name that Azure's role definitions and activity log use.
func (c *call) operationName() string {
	name, tail := "Microsoft.Resources/subscriptions", c.tail
	if c.kind != nil {
		name = strings.Replace(c.kind.name, "/resourceGroups", "/subscriptions/resourceGroups", 1)
	}
	if len(tail) >= 2 && strings.EqualFold(tail[0], "providers") {
		name, tail = tail[1], tail[2:]
	}
	for i := 0; i < len(tail) && c.subscription != ""; i += 2 {
		name += "/" + tail[i]
	}
	verbs := map[string]string{
		http.MethodPut: "write", http.MethodPatch: "write", http.MethodDelete: "delete", http.MethodPost: "action",
	}
	return name + "/" + cmp.Or(verbs[c.Method], "read")
}

// tailIs compares the tail without case. A * stands for any one segment.
func (c *call) tailIs(segments ...string) bool {
	return slices.EqualFunc(c.tail, segments, func(got, want string) bool { return want == "*" || strings.EqualFold(got, want) })
}

func (c *call) notImplemented() error { return notImplemented("%s %s", c.Method, c.URL.Path) }

func (s *Server) serve(c *call) (reply, error) {
	if err := c.read(); err != nil {
		return reply{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c.region = s.regionOf(c)
	if err := s.unlocked(func() error { return s.disturb(c) }); err != nil {
		return reply{}, err
	}
	if err := s.ctx.Err(); err != nil {
		return reply{}, err
	}
	if err := s.authorize(c); err != nil {
		return reply{}, err
	}
	if c.asksPermissions() {
		return ok(doc.Object{"value": []doc.Object{{"actions": []string{"*"}, "notActions": append([]string{}, s.quirks.deniedActions()...)}}}), nil
	}
	if c.kind == nil {
		return s.serveSubscription(c)
	}
	if err := s.resolve(c); err != nil {
		return reply{}, err
	}
	answer, err := s.dispatch(c)
	if err != nil && c.kind.provider() == aksProvider {
		e := asError(err)
		e.flat = e.flat || (e.status != http.StatusNotFound && e.status != http.StatusNotImplemented)
		return reply{}, e
	}
	return answer, err
}

func (c *call) read() (err error) {
	switch {
	case c.version == "":
		return badRequest("MissingApiVersionParameter", "The api-version query parameter (?api-version=) is required for all requests.")
	case !apiVersion.MatchString(c.version):
		return badRequest("InvalidApiVersionParameter", "The api-version '%s' is invalid. Write it as yyyy-MM-dd, with an optional suffix such as -preview.", c.version)
	}
	c.body = doc.Object{}
	if c.raw, err = io.ReadAll(c.Body); err == nil && (len(c.raw) > 0 || c.Method == http.MethodPut || c.Method == http.MethodPatch) {
		c.body, err = doc.Parse(c.raw)
	}
	if err != nil {
		return invalidContent(err)
	}
	return nil
}

// decode reads the body as one of the SDK's models, if there is a body.
func (c *call) decode(model any) error {
	if len(c.raw) == 0 {
		return nil
	}
	if err := json.Unmarshal(c.raw, model); err != nil {
		return invalidContent(err)
	}
	return nil
}

func invalidContent(err error) error {
	return badRequest("InvalidRequestContent", "The request content was invalid and could not be deserialized: %v.", err)
}

// resolve finds the resources along the path. Only the last may be missing.
func (s *Server) resolve(c *call) error {
	c.parent, c.resource = s.subscription(c.subscription), nil
	for i, name := range c.names {
		found := s.child(c.parent, c.kinds[i].name, name)
		if i == len(c.kinds)-1 {
			c.resource = found
			break
		}
		if found == nil {
			return notFound(c.kinds[i], c.parent, name)
		}
		c.parent = found
	}
	return nil
}

func (s *Server) regionOf(c *call) string {
	if op := s.polled(c); op != nil {
		return op.region
	}
	_ = s.resolve(c) // what exists of the path is enough
	return cmp.Or(c.resource.region(), regionName(c.body.Text("location")), c.parent.region())
}

// regionName turns a display name such as "East US" into ARM's own form.
func regionName(location string) string {
	return strings.ToLower(strings.ReplaceAll(location, " ", ""))
}

func (s *Server) dispatch(c *call) (reply, error) {
	if c.name == "" {
		return s.listKind(c)
	}
	if c.resource == nil && c.kind.missing != nil {
		if err := c.kind.missing(c); err != nil {
			return reply{}, err
		}
	}
	whole := len(c.tail) == 0
	switch {
	case whole && c.Method == http.MethodPut:
		return s.write(c, c.kind.put)
	case whole && c.Method == http.MethodDelete && c.resource == nil && c.kind.name != groupType:
		return reply{status: http.StatusNoContent}, nil
	case c.resource == nil:
		return reply{}, notFound(c.kind, c.parent, c.name)
	case whole && c.Method == http.MethodGet:
		return s.get(c), nil
	case whole && c.Method == http.MethodHead:
		return reply{status: http.StatusNoContent}, nil
	case whole && c.Method == http.MethodPatch && c.kind.patch != nil:
		return s.write(c, c.kind.patch)
	case whole && c.Method == http.MethodDelete:
		return s.delete(c)
	case c.tailIs("providers", "Microsoft.Resources", "tags", "default"):
		return s.serveTags(c)
	case c.kind.name == groupType && c.Method == http.MethodGet && c.tailIs("providers", computeProvider, "virtualMachines"):
		// Every machine is a scale set's, but cloud providers look here first.
		return s.page(c, nil, c.view)
	case whole:
		return reply{}, c.notImplemented()
	}
	below := strings.ToLower(c.tail[0])
	if action := c.kind.actions[below]; action != nil && c.Method == http.MethodPost && len(c.tail) == 1 {
		if err := beingDeleted(c.resource); err != nil {
			return reply{}, err
		}
		return action(c)
	}
	if read := c.kind.reads[below]; read != nil && c.Method == http.MethodGet {
		return read(c)
	}
	return reply{}, c.notImplemented()
}

func (s *Server) get(c *call) reply {
	answer := c.resource.reply(http.StatusOK)
	answer.body = c.view(c.resource)
	return answer
}

// view is r's view with what $expand asks for.
func (c *call) view(r *resource) doc.Object {
	view := r.view()
	if r.is(instanceType) && strings.Contains(strings.ToLower(c.URL.Query().Get("$expand")), "instanceview") {
		view.Set("properties.instanceView", instanceView(r))
	}
	return view
}
