package inventory

import (
	"path"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/aztemplate"
	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

// NetworkChange is a planned write of a network or of one subnet, with the state that it starts from.
type NetworkChange struct {
	hazards.Source
	Before hazards.Network
	After  hazards.NetworkPut
	// OneSubnet says that only the subnets in After are written.
	OneSubnet bool
	// Terraform says that it comes from a Terraform plan, and not from what-if.
	Terraform bool
	// AddedApart are the subnets that the plan creates as resources of their own, in a
	// new network that also has a list of subnets.
	AddedApart []string
	// Unknown is why the outcome cannot be told, or "".
	Unknown string
}

func isWhatIfChange(v document.Value) bool {
	return v.Get("changeType").IsSet() && first(v.Get("resourceId"), v.Get("fullyQualifiedResourceId")).IsSet()
}

// whatIfChange reads one entry of the changes that az deployment what-if prints.
func (r reader) whatIfChange(v document.Value) {
	idValue, before, after := first(v.Get("resourceId"), v.Get("fullyQualifiedResourceId")), v.Get("before"), v.Get("after")
	id, change := idValue.Text(), strings.ToLower(v.Get("changeType").Text())
	kind := path.Base(path.Dir(id))
	is := func(want string) bool { return strings.EqualFold(kind, want) }
	r.recognised++
	r.Plans++
	switch {
	case change == "ignore":
		// The deployment leaves it alone.
	case is(ManagedClusters) || is(AgentPools):
		r.whatIfPools(idValue, before, after, change)
	case change != "delete" && (is(Networks) || is(subnets) && hazards.Segment(id, Networks) != ""):
		c := NetworkChange{Source: r.at(idValue), OneSubnet: is(subnets), Before: hazards.Network{Name: hazards.Segment(id, Networks), ID: id}}
		switch {
		case change == "create" || change == "nochange":
		case !before.IsSet() || !after.IsSet():
			c.Unknown = "what-if does not show it before and after the change"
		case c.OneSubnet:
			was := subnet(before)
			was.Name = path.Base(id)
			c.Before.Subnets, c.After = []hazards.Subnet{was}, aztemplate.SubnetBody(was.Name, after)
		default:
			for entry := range before.Get("properties", "subnets").Items() {
				c.Before.Subnets = append(c.Before.Subnets, subnet(entry))
			}
			c.After = aztemplate.Body(after, aztemplate.Put{}).Puts[0].NetworkPut
			c.After.APIVersion = first(after.Get("apiVersion"), before.Get("apiVersion")).Text()
		}
		r.NetworkChanges = append(r.NetworkChanges, c)
	}
}

func (r reader) whatIfPools(id, before, after document.Value, change string) {
	if !after.IsSet() && change != "delete" {
		r.AddGap(Gap{r.at(id), AgentPools, "what-if does not show " + path.Base(id.Text()) + " after the change", SupplyWhatIf})
		return
	}
	pools := func(resource document.Value) (found []hazards.Pool) {
		for profile := range resource.Get("properties", "agentPoolProfiles").Items() {
			found = append(found, r.pool(profile))
		}
		if resource.IsSet() && hazards.Segment(id.Text(), AgentPools) != "" {
			found = append(found, r.pool(resource))
		}
		for i := range found {
			found[i].ID = id.Text()
		}
		return found
	}
	for _, p := range pools(before) {
		r.addPoolChange(&p, nil)
	}
	for _, p := range pools(after) {
		r.addPoolChange(nil, &p)
	}
	r.OnDemand = r.OnDemand || provisionsNodes(after)
}

// SupplyWhatIf is the command that prints a what-if result which can be read.
const SupplyWhatIf = "az deployment group what-if --no-pretty-print --result-format FullResourcePayloads -o json"
