package journal

import (
	"cmp"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/text/nested"
)

// The tags on each Azure resource that a run creates.
const (
	OwnerTag   = "relapse-owner"
	RunTag     = "relapse-run"
	ExpiresTag = "relapse-expires"
)

// Tags says whose a resource is, and for how long it may live.
type Tags struct {
	Owner    string
	Lifetime time.Duration
}

// DefaultLifetime is how long a resource may live unless the run says otherwise.
const DefaultLifetime = 6 * time.Hour

// Owner is RELAPSE_OWNER, or else user@host.
func Owner() string {
	name := "unknown"
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	host, _ := os.Hostname()
	return cmp.Or(os.Getenv("RELAPSE_OWNER"), name+"@"+host)
}

// tag adds our tags to the body of a write, if its resource can carry any.
func (s *Scope) tag(id string, body object) (tagged bool) {
	var tags object
	switch {
	case isPool(id):
		tags = ensure(body, "properties", "tags")
	case body["location"] != nil || body["tags"] != nil:
		tags = ensure(body, "tags")
	default:
		return false
	}
	for name, value := range s.Tags() {
		if name != ExpiresTag || tags[name] == nil {
			tags[name] = value
		}
	}
	return true
}

// Tags returns those of a resource that is created now.
func (s *Scope) Tags() map[string]string {
	return map[string]string{
		OwnerTag:   cmp.Or(s.site.Tags.Owner, Owner()),
		RunTag:     s.j.run,
		ExpiresTag: time.Now().Add(cmp.Or(s.site.Tags.Lifetime, DefaultLifetime)).UTC().Format(time.RFC3339),
	}
}

// tagOf reads a tag of a resource, of a pool, or of a cluster's profile of a pool.
func tagOf(resource object, name string) string {
	return cmp.Or(nested.Text(resource, "tags", name), nested.Text(resource, "properties", "tags", name))
}

// typeOf returns the type in a resource id, in lower case: "" for a resource group.
func typeOf(id string) string {
	_, typed, _ := strings.Cut(strings.ToLower(id), "/providers/")
	parts := strings.Split(typed, "/")
	name := parts[0]
	for i := 1; i < len(parts); i += 2 {
		name += "/" + parts[i]
	}
	return name
}

func isPool(id string) bool {
	return typeOf(id) == "microsoft.containerservice/managedclusters/agentpools"
}

func isNetwork(id string) bool { return strings.HasPrefix(typeOf(id), "microsoft.network/") }

func groupOf(id string) string {
	if parts := strings.Split(id, "/"); len(parts) > 4 && strings.EqualFold(parts[3], "resourceGroups") {
		return parts[4]
	}
	return ""
}
