package journal

import (
	"path"
	"strings"
)

// address is an API path, taken apart.
type address struct {
	// collection ends with the resource.
	collection                                    string
	group, namespace, resource, name, subresource string
}

// parseAddress fails for a path that names no resource.
func parseAddress(apiPath string) (a address, ok bool) {
	parts := strings.Split(strings.Trim(apiPath, "/"), "/")
	var at int
	switch {
	case len(parts) >= 3 && parts[0] == "api":
		at = 2
	case len(parts) >= 4 && parts[0] == "apis":
		a.group, at = parts[1], 3
	default:
		return a, false
	}
	// A namespace's own subresources look like resources inside it.
	if rest := parts[at:]; len(rest) >= 3 && rest[0] == "namespaces" && rest[2] != "status" && rest[2] != "finalize" {
		a.namespace, at = rest[1], at+2
	}
	a.collection, a.resource = "/"+strings.Join(parts[:at+1], "/"), parts[at]
	if len(parts) > at+1 {
		a.name = parts[at+1]
	}
	if len(parts) > at+2 {
		a.subresource = parts[at+2]
	}
	return a, true
}

func (a address) object() string { return path.Join(a.collection, a.name) }

// qualified is the resource as kubectl names it, such as deployments.apps.
func (a address) qualified() string { return strings.TrimSuffix(a.resource+"."+a.group, ".") }

func namespacePath(name string) string { return "/api/v1/namespaces/" + name }

func describeObject(apiPath string) string {
	a, _ := parseAddress(apiPath)
	name := path.Join(a.qualified(), a.name, a.subresource)
	if a.namespace != "" {
		name += " in " + a.namespace
	}
	return name
}
