package inventory

import (
	"path"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

const (
	tfNetwork = "azurerm_virtual_network"
	tfSubnet  = "azurerm_subnet"
)

// tfAssociations gives, for each association, the resource that makes it and the
// attributes that hold its id there, in a subnet, and in a network's subnet block.
var tfAssociations = [...]struct {
	resource   string
	attributes []string
}{
	hazards.RouteTable:    {"azurerm_subnet_route_table_association", []string{"route_table_id"}},
	hazards.SecurityGroup: {"azurerm_subnet_network_security_group_association", []string{"network_security_group_id", "security_group"}},
	hazards.NATGateway:    {"azurerm_subnet_nat_gateway_association", []string{"nat_gateway_id"}},
}

func tfLinks(values, unknown document.Value) (links hazards.Links) {
	for kind, association := range tfAssociations {
		for _, attribute := range association.attributes {
			if unknown.Get(attribute).Bool() {
				links[kind] = hazards.UnknownLink
			} else if id := values.Get(attribute).Text(); id != "" {
				links[kind] = id
			}
		}
	}
	return links
}

// subnetKey identifies a subnet, or with no name its network, within one plan or state.
type subnetKey struct{ group, network, name string }

func newSubnetKey(group, network, name string) subnetKey {
	return subnetKey{strings.ToLower(group), strings.ToLower(network), strings.ToLower(name)}
}

func keyOfNetwork(v document.Value, subnet string) subnetKey {
	return newSubnetKey(v.Get("resource_group_name").Text(), v.Get("name").Text(), subnet)
}

func keyOfSubnet(v document.Value) subnetKey {
	return newSubnetKey(v.Get("resource_group_name").Text(), v.Get("virtual_network_name").Text(), v.Get("name").Text())
}

func keyOfAssociation(v document.Value) subnetKey {
	id := v.Get("subnet_id").Text()
	return newSubnetKey(hazards.Segment(id, "resourceGroups"), hazards.Segment(id, Networks), hazards.Segment(id, subnets))
}

func associationOf(resource tfResource) (hazards.Association, bool) {
	for kind, association := range tfAssociations {
		if association.resource == resource.kind {
			return hazards.Association(kind), true
		}
	}
	return 0, false
}

func (r reader) tfNetwork(resource tfResource) hazards.Network {
	values := first(resource.before, resource.after)
	network := hazards.Network{Source: r.at(resource.at), Name: values.Get("name").Text(), ID: values.Get("id").Text()}
	for block := range resource.before.Get("subnet").Items() {
		network.Subnets = append(network.Subnets, hazards.Subnet{Name: block.Get("name").Text(), Links: tfLinks(block, document.Value{})})
	}
	return network
}

// storedNetworks reads a state. A network's own list there lacks what was added after
// its last refresh, so subnets and associations are read from their own resources too.
func (r reader) storedNetworks(resources []tfResource) {
	for _, resource := range resources {
		values := resource.after
		kind, isAssociation := associationOf(resource)
		switch {
		case resource.kind == tfNetwork:
			r.Networks = append(r.Networks, r.tfNetwork(resource))
		case resource.kind == tfSubnet:
			network := hazards.Network{Source: r.at(resource.at), Name: values.Get("virtual_network_name").Text()}
			if id := values.Get("id").Text(); id != "" {
				network.ID = path.Dir(path.Dir(id))
			}
			network.Subnets = []hazards.Subnet{{Name: values.Get("name").Text(), Links: tfLinks(values, document.Value{})}}
			r.LoneSubnets = append(r.LoneSubnets, network)
		case isAssociation:
			r.LoneSubnets = append(r.LoneSubnets, r.associated(resource, kind))
		}
	}
}

// associated returns the subnet of an association resource, with that association alone.
func (r reader) associated(resource tfResource, kind hazards.Association) hazards.Network {
	id := resource.before.Get("subnet_id").Text()
	s := hazards.Subnet{Name: path.Base(id)}
	s.Links[kind] = tfLinks(resource.before, document.Value{})[kind]
	return hazards.Network{Source: r.at(resource.at), Name: hazards.Segment(id, Networks), ID: path.Dir(path.Dir(id)), Subnets: []hazards.Subnet{s}}
}

// subnetPlans is what a plan does through the resources for single subnets and associations.
type subnetPlans struct {
	deleted map[subnetKey]bool
	// created holds names, by network.
	created map[subnetKey][]string
	linked  map[subnetKey]hazards.Links
}

func indexSubnetPlans(resources []tfResource) subnetPlans {
	plans := subnetPlans{map[subnetKey]bool{}, map[subnetKey][]string{}, map[subnetKey]hazards.Links{}}
	for _, resource := range resources {
		makes := resource.actions.Create() || resource.actions.Replace()
		if kind, ok := associationOf(resource); ok && makes {
			key := keyOfAssociation(resource.after)
			links := plans.linked[key]
			links[kind] = resource.kind
			plans.linked[key] = links
		}
		if resource.kind == tfSubnet && (resource.actions.Delete() || resource.actions.Replace()) {
			plans.deleted[keyOfSubnet(resource.before)] = true
		}
		if resource.kind == tfSubnet && makes {
			key := keyOfSubnet(resource.after)
			key.name = ""
			plans.created[key] = append(plans.created[key], resource.after.Get("name").Text())
		}
	}
	return plans
}

// write adds a subnet to a write, with the associations that the plan makes elsewhere.
func (plans subnetPlans) write(put *hazards.NetworkPut, key subnetKey, links hazards.Links) {
	for kind, link := range plans.linked[key] {
		if link != "" {
			links[kind] = link
		}
	}
	put.Add(key.name, links)
}

func (r reader) plannedNetworks(resources []tfResource) {
	plans := indexSubnetPlans(resources)
	for _, resource := range resources {
		c := NetworkChange{Source: r.at(resource.at), Terraform: true, OneSubnet: true}
		kind, isAssociation := associationOf(resource)
		switch before := resource.before; {
		case resource.kind == tfNetwork && !resource.actions.Delete():
			c = r.plannedNetwork(resource, plans)
		case resource.kind == tfSubnet && (resource.actions.Update() || resource.actions.NoOp()):
			was := hazards.Subnet{Name: before.Get("name").Text(), Links: tfLinks(before, document.Value{})}
			c.Before = hazards.Network{Name: before.Get("virtual_network_name").Text(), Subnets: []hazards.Subnet{was}}
			plans.write(&c.After, keyOfSubnet(before), tfLinks(resource.after, resource.unknown))
		case isAssociation && resource.actions.Delete() && !plans.deleted[keyOfAssociation(before)]:
			c.Before = r.associated(resource, kind)
			plans.write(&c.After, keyOfAssociation(before), hazards.Links{})
		default:
			continue
		}
		r.NetworkChanges = append(r.NetworkChanges, c)
	}
}

func (r reader) plannedNetwork(resource tfResource, plans subnetPlans) NetworkChange {
	c := NetworkChange{Source: r.at(resource.at), Terraform: true, Before: r.tfNetwork(resource)}
	// A subnet whose own resource is destroyed is meant to go.
	c.Before.Subnets = slices.DeleteFunc(c.Before.Subnets, func(s hazards.Subnet) bool { return plans.deleted[keyOfNetwork(resource.before, s.Name)] })
	marks := slices.Collect(resource.unknown.Get("subnet").Items())
	// A new network whose list is unknown has no subnet blocks.
	unknown := resource.actions.Update() && resource.unknown.Get("subnet").Bool()
	for i, block := range slices.Collect(resource.after.Get("subnet").Items()) {
		var mark document.Value
		if i < len(marks) {
			mark = marks[i]
		}
		unknown = unknown || block.Get("name").Text() == ""
		plans.write(&c.After, keyOfNetwork(resource.after, block.Get("name").Text()), tfLinks(block, mark))
	}
	if unknown {
		c.Unknown = "its subnets are known only after the apply"
	}
	if resource.actions.Create() && len(c.After.Subnets) > 0 {
		c.AddedApart = slices.DeleteFunc(slices.Clone(plans.created[keyOfNetwork(resource.after, "")]), func(name string) bool {
			_, both := c.After.Links[strings.ToLower(name)]
			return both
		})
	}
	return c
}
