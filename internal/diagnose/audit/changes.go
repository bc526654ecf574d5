package audit

import (
	"cmp"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/aztemplate"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/diagnose/inventory"
)

const declareSubnetsOneWay = "Declare all of the network's subnets in one way: as subnet blocks, or as azurerm_subnet resources with no subnet block in the network."

// change checks an entry of a Terraform plan or of a what-if result, which has its own before and after.
func (a *auditor) change(c inventory.NetworkChange) {
	name := "virtual network " + c.Before.Name
	switch {
	case c.Unknown != "" && c.Terraform:
		a.skip(SubnetDropped, c.Source, name, c.Unknown, "")
		return
	case c.Unknown != "":
		a.skip(SubnetDropped, c.Source, name, c.Unknown, inventory.SupplyWhatIf)
		return
	case !c.OneSubnet:
		a.droppedByChange(c, name)
	}
	for _, was := range c.Before.Subnets {
		if links, written := c.After.Links[strings.ToLower(was.Name)]; written {
			a.strip(subnetWrite{at: c.Source, network: c.Before.Name, was: was, links: links, terraform: c.Terraform})
		}
	}
}

func (a *auditor) droppedByChange(c inventory.NetworkChange, name string) {
	dropped := hazards.DroppedSubnets(c.Before, c.After)
	if len(c.Before.Subnets) > 0 && c.After.Omitted && !apiDate.MatchString(c.After.APIVersion) {
		a.skip(SubnetDropped, c.Source, name, "it lists no subnets, and whether that deletes them depends on its API version, "+cmp.Or(c.After.APIVersion, "which is missing"), "the template")
		return
	}
	for _, listed := range c.After.Subnets {
		if len(dropped) > 0 && aztemplate.IsUnresolved(listed) {
			a.skip(SubnetDropped, c.Source, name, "whether it drops a subnet depends on "+listed, "")
			return
		}
	}
	a.judged(SubnetDropped)
	fix := keepSubnet
	if c.Terraform {
		fix = declareSubnetsOneWay
	}
	for _, s := range dropped {
		a.find(SubnetDropped, Error, c.Source, "subnet "+c.Before.Name+"/"+s.Name, dropMessage(c.After, s, "which exists"), fix)
	}
	for _, subnet := range c.AddedApart {
		a.find(SubnetDropped, Warning, c.Source, "subnet "+c.Before.Name+"/"+subnet,
			"It is a resource of its own, in a network that has subnet blocks. The next apply removes it, unless the network has ignore_changes for subnet.", fix)
	}
}
