package audit

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/aztemplate"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

const (
	supplyNetwork    = "az network vnet show -o json"
	supplyParameters = "the deployment's parameter file, or --parameter NAME=VALUE"
	keepSubnet       = "Add it to the network's subnets. Or leave that list out, at API version " + hazards.KeepsOmittedSince + " or later, and write each subnet as a resource of its own."
)

var apiDate = regexp.MustCompile(`^[0-9]{4}-[0-9]{2}-[0-9]{2}`)

func (a *auditor) subnets() {
	deployments := a.Deployments()
	for _, at := range a.UnusedParameters() {
		a.skip(SubnetDropped, at, "parameter file", "no template in the input declares every parameter that it gives, so its values were not used", "its template, or the file without the extra parameters")
	}
	for _, name := range a.UndeclaredParameters() {
		a.skip(SubnetDropped, hazards.Source{}, "--parameter "+name, "no template in the input declares it, so its value was not used", "its template, or the parameter's right name")
	}
	written, live := map[string]bool{}, a.indexSubnets()
	for _, c := range a.NetworkChanges {
		written[strings.ToLower(c.Before.Name)] = true
		a.change(c)
	}
	for i, d := range deployments {
		for _, at := range d.Clusters {
			a.skip(StartupTaint, at, "AKS resource in a template", "the taints and versions in a template are not judged", "az aks show -o json, once it is deployed")
		}
		for _, at := range d.Links {
			a.skip(SubnetDropped, at, "linked template", "what it deploys is in another file", "that file, and its parameters in the template if it links to those too")
		}
		for _, put := range d.Puts {
			written[strings.ToLower(put.Network)] = true
			a.put(put, i, deployments)
		}
		for _, child := range d.Subnets {
			written[strings.ToLower(child.Network)] = true
		}
		a.associations(d, live)
	}
	// If the input has a cluster, its network was supplied for failedScales and needs no template.
	for _, n := range a.Networks {
		if !written[strings.ToLower(n.Name)] && len(a.Pools)+len(a.Clusters) == 0 {
			a.skip(SubnetDropped, n.Source, "virtual network "+n.Name, "nothing in the input deploys it", "the ARM template that you mean to deploy")
		}
	}
}

// put checks one PUT of a network for subnets that it would delete. It compares the
// PUT with its own template, then with the existing network or, if that is not in the
// input, with the subnets that other templates create.
func (a *auditor) put(put aztemplate.Put, own int, deployments []aztemplate.Deployment) {
	at, name := put.Source, "virtual network "+put.Network
	switch {
	case put.Omitted && !apiDate.MatchString(put.APIVersion):
		a.skip(SubnetDropped, at, name, "it lists no subnets, and whether that deletes them depends on its API version, "+cmp.Or(put.APIVersion, "which is missing"), supplyParameters)
		return
	case put.KeepsAll():
		a.judged(SubnetDropped)
		return
	}

	// Each subnet that the write could drop, and how it is known to exist.
	var known hazards.Network
	evidence := map[string]string{}
	addKnown := func(s hazards.Subnet, how string) {
		if key := strings.ToLower(s.Name); evidence[key] == "" {
			known.Subnets, evidence[key] = append(known.Subnets, s), how
		}
	}
	states := slices.DeleteFunc(slices.Clone(a.Networks), func(n hazards.Network) bool {
		return inOtherGroup(n.ID, put.ResourceGroup) || !strings.EqualFold(n.Name, put.Network)
	})
	if slices.ContainsFunc(states, func(n hazards.Network) bool {
		return n.ID != "" && states[0].ID != "" && !strings.EqualFold(n.ID, states[0].ID)
	}) {
		a.skip(SubnetDropped, at, name, "several networks in the input have this name", "only the one that it is deployed to")
		return
	}
	for _, state := range states {
		for _, s := range state.Subnets {
			addKnown(s, "which exists")
		}
	}
	for _, lone := range a.LoneSubnets {
		if strings.EqualFold(lone.Name, put.Network) && !inOtherGroup(lone.ID, put.ResourceGroup) && (len(states) == 0 || states[0].ID == "" || strings.EqualFold(lone.ID, states[0].ID)) {
			addKnown(lone.Subnets[0], "which exists")
		}
	}
	for _, child := range deployments[own].Subnets {
		if strings.EqualFold(child.Network, put.Network) && (child.Condition == "" || child.Condition == put.Condition) {
			addKnown(hazards.Subnet{Name: child.Name}, "which the template adds as a resource of its own, so that every later deployment first deletes it")
		}
	}
	for i, other := range deployments {
		// Templates in different folders are as likely to be different environments.
		beside := other.File != deployments[own].File && filepath.Dir(other.File) == filepath.Dir(deployments[own].File)
		if len(states) == 0 && beside && !aztemplate.IsUnresolved(put.Network) {
			for _, subnet := range declaredBy(deployments[i], put) {
				addKnown(hazards.Subnet{Name: subnet}, "which "+other.File+" creates")
			}
		}
	}

	dropped := hazards.DroppedSubnets(known, put.NetworkPut)
	unresolved := put.Condition
	if i := slices.IndexFunc(put.Subnets, aztemplate.IsUnresolved); i >= 0 {
		unresolved = put.Subnets[i]
	}
	for _, s := range dropped {
		if aztemplate.IsUnresolved(s.Name) && len(put.Subnets) > 0 {
			unresolved = s.Name
		}
	}
	switch {
	case len(dropped) > 0 && unresolved != "":
		a.skip(SubnetDropped, at, name, "whether it drops a subnet depends on "+unresolved, supplyParameters)
		return
	case len(dropped) > 0 || len(states) > 0:
	case aztemplate.IsUnresolved(put.Network):
		a.skip(SubnetDropped, at, name, "its name is not known before deployment, and it deletes any subnet that it does not list", supplyParameters+", and "+supplyNetwork)
		return
	default:
		supply := supplyNetwork
		if put.Computed {
			supply += "; if the deployment gives it another name, " + supplyParameters
		}
		a.skip(SubnetDropped, at, name, "the network as it is now is not in the input, and the deployment deletes any subnet that it does not list", supply)
		a.report.selfConsistent = true
		return
	}
	a.judged(SubnetDropped)
	for _, s := range dropped {
		a.find(SubnetDropped, Error, at, "subnet "+put.Network+"/"+s.Name, dropMessage(put.NetworkPut, s, evidence[strings.ToLower(s.Name)]), keepSubnet)
	}
}

// declaredBy returns the subnets that another template gives the same network. Many
// unrelated templates name their network vnet, so a template that also creates the
// network counts only if the two have a subnet in common.
func declaredBy(other aztemplate.Deployment, put aztemplate.Put) []string {
	var names []string
	makesNetwork := false
	for _, p := range other.Puts {
		if strings.EqualFold(p.Network, put.Network) {
			makesNetwork = true
			if p.Condition == "" {
				names = append(names, p.Subnets...)
			}
		}
	}
	for _, child := range other.Subnets {
		if strings.EqualFold(child.Network, put.Network) && child.Condition == "" {
			names = append(names, child.Name)
		}
	}
	common := slices.ContainsFunc(names, func(name string) bool {
		return slices.ContainsFunc(put.Subnets, func(ours string) bool { return strings.EqualFold(ours, name) })
	})
	if makesNetwork && !common && len(put.Subnets) > 0 {
		return nil
	}
	return slices.DeleteFunc(names, aztemplate.IsUnresolved)
}

func dropMessage(put hazards.NetworkPut, s hazards.Subnet, evidence string) string {
	cause := "Its list of subnets leaves out"
	if put.Omitted {
		cause = "It has no list of subnets, which at API version " + put.APIVersion + " counts as an empty one. That leaves out"
	}
	outcome := "Azure silently deletes an empty subnet, and fails the deployment if the subnet is in use."
	if len(s.UsedBy) > 0 {
		outcome = "The deployment will fail with InUseSubnetCannotBeDeleted, as the subnet is in use by " + firstUser(s) + "."
	}
	return fmt.Sprintf("This writes the whole network. %s %s, %s. %s", cause, s.Name, evidence, outcome)
}

func firstUser(s hazards.Subnet) string {
	return cmp.Or(hazards.Segment(s.UsedBy[0], "networkInterfaces"), s.UsedBy[0])
}

// failedScales finds the incident where AKS itself wrote the network. Today's AKS
// keeps added subnets, so they are a finding only if a pool has failed.
func (a *auditor) failedScales() {
	for _, p := range a.Pools {
		// The cluster's copy of a pool may lack the error that the pool's own resource has.
		for _, samePool := range a.Pools {
			if samePool.Name == p.Name && strings.EqualFold(hazards.Segment(samePool.ID, "managedClusters"), hazards.Segment(p.ID, "managedClusters")) {
				p.Failure, p.NodeResourceGroup = cmp.Or(p.Failure, samePool.Failure), cmp.Or(p.NodeResourceGroup, samePool.NodeResourceGroup)
			}
		}
		if !p.Failed() {
			if len(a.Networks) > 0 && p.ProvisioningState != "" {
				a.judged(SubnetDropped)
			}
			continue
		}
		named := strings.Contains(p.Failure, "InUseSubnetCannotBeDeleted") || strings.Contains(p.Failure, "Subnet") && strings.Contains(p.Failure, "cannot be deleted")
		var blocking []string
		for _, n := range a.Networks {
			for _, s := range hazards.ForeignSubnets(p, n) {
				if len(s.UsedBy) > 0 {
					blocking = append(blocking, n.Name+"/"+s.Name+" (in use by "+firstUser(s)+")")
				}
			}
		}
		const fix = "Run relapse repair to clear the failure. Then move added subnets to a peered network of your own, or the next scale-up fails too."
		const cause = "A scale-up that writes the network with only AKS's own subnets fails if an added subnet is in use, and deletes it if it is empty."
		switch {
		case named:
			a.find(SubnetDropped, Error, p.Source, "pool "+p.Name, "It is Failed: "+strings.TrimSuffix(p.Failure, ".")+". "+cause, fix)
		case p.Failure == "" && len(blocking) > 0:
			a.find(SubnetDropped, Error, p.Source, "pool "+p.Name, "It is Failed, and the network that AKS manages holds the added subnet "+firstFew(blocking)+". "+cause, fix)
		case p.Failure == "" && len(a.Networks) == 0:
			a.skip(SubnetDropped, p.Source, "pool "+p.Name, "it is Failed, and the input does not say why", "az network vnet list -o json, for the node resource group")
			continue
		}
		a.judged(SubnetDropped)
	}
}
