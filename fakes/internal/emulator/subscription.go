package emulator

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/relapse/relapse/fakes/internal/doc"
	"github.com/relapse/relapse/fakes/internal/signin"
)

// serveSubscription answers what names no kind of resource.
func (s *Server) serveSubscription(c *call) (reply, error) {
	switch {
	case c.Method != http.MethodGet:
	case c.subscription == "" && c.tailIs("subscriptions"):
		return ok(doc.Object{"value": []doc.Object{subscriptionView(Subscription)}}), nil
	case c.subscription == "":
	case c.tailIs():
		return ok(subscriptionView(c.subscription)), nil
	case c.polls():
		return s.poll(c)
	case c.tailIs("resources"):
		var all []*resource
		for _, group := range c.parent.children {
			all = append(all, group.children...)
		}
		slices.SortFunc(all, byCreation)
		return s.page(c, all, summary)
	case c.tailIs("providers", computeProvider, "skus"):
		return s.listSizes(c)
	case c.tailIs("providers", computeProvider, "locations", "*", "usages"):
		return s.listUsages(c), nil
	case c.tailIs("providers", aksProvider, "locations", "*", "kubernetesVersions"):
		return s.listVersions(c), nil
	case c.tailIs("providers", "*"):
		return s.describeProvider(c)
	}
	return reply{}, c.notImplemented()
}

func subscriptionView(id string) doc.Object {
	return doc.Object{
		"id": "/subscriptions/" + id, "subscriptionId": id, "tenantId": signin.Tenant,
		"displayName": "relapse emulator", "state": "Enabled",
	}
}

// summary is a resource as the lists of all types show it.
func summary(r *resource) doc.Object {
	view := r.view()
	view.Delete("properties", "etag", "eTag")
	return view
}

// describeProvider is where `az resource` looks for an api-version.
func (s *Server) describeProvider(c *call) (reply, error) {
	var types []doc.Object
	namespace := ""
	for _, name := range slices.Sorted(maps.Keys(s.kinds)) {
		if k := s.kinds[name]; strings.EqualFold(k.provider(), c.tail[1]) {
			namespace = k.provider()
			types = append(types, doc.Object{"resourceType": k.name[len(namespace)+1:], "apiVersions": []string{"2025-02-01"}})
		}
	}
	if types == nil {
		return reply{}, c.notImplemented()
	}
	state := "Registered"
	if s.quirks.unregistered(namespace) {
		state = "NotRegistered"
	}
	return ok(doc.Object{
		"id": c.parent.id + "/providers/" + namespace, "namespace": namespace,
		"registrationState": state, "resourceTypes": types,
	}), nil
}
