package audit

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/aztemplate"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

// subnetWrite is a write of a subnet that exists.
type subnetWrite struct {
	at      hazards.Source
	network string
	was     hazards.Subnet
	links   hazards.Links
	// later are the links of a second write of the subnet in the same deployment.
	later hazards.Links
	// condition is the unresolved expression, if any, that decides whether the write happens.
	condition string
	terraform bool
}

// liveSubnet is an existing subnet and the id of its network.
type liveSubnet struct {
	hazards.Subnet
	networkID string
}

// subnetIndex holds the existing subnets by NETWORK/SUBNET in lower case.
type subnetIndex map[string][]liveSubnet

func subnetKey(network, subnet string) string { return strings.ToLower(network + "/" + subnet) }

func (a *auditor) indexSubnets() subnetIndex {
	index := subnetIndex{}
	for _, networks := range [][]hazards.Network{a.Networks, a.LoneSubnets} {
		for _, n := range networks {
			for _, s := range n.Subnets {
				index[subnetKey(n.Name, s.Name)] = append(index[subnetKey(n.Name, s.Name)], liveSubnet{s, n.ID})
			}
		}
	}
	return index
}

// find merges the copies of one subnet. It finds nothing if several networks have the name.
func (index subnetIndex) find(group, network, subnet string) (merged hazards.Subnet, found bool) {
	id := ""
	for _, s := range index[subnetKey(network, subnet)] {
		if inOtherGroup(s.networkID, group) {
			continue
		}
		if id = cmp.Or(id, s.networkID); s.networkID != "" && !strings.EqualFold(id, s.networkID) {
			return hazards.Subnet{}, false
		}
		merged.Name, found = s.Name, true
		for kind, link := range s.Links {
			merged.Links[kind] = cmp.Or(merged.Links[kind], link)
		}
	}
	return merged, found
}

func inOtherGroup(id, group string) bool {
	own := hazards.Segment(id, "resourceGroups")
	return own != "" && group != "" && !aztemplate.IsUnresolved(group) && !strings.EqualFold(own, group)
}

// associations checks each existing subnet that a deployment writes, in a network's list or by itself.
func (a *auditor) associations(d aztemplate.Deployment, live subnetIndex) {
	apart := map[string]hazards.Links{}
	for _, child := range d.Subnets {
		key := subnetKey(child.Network, child.Name)
		links := apart[key]
		for kind, link := range child.Links {
			links[kind] = cmp.Or(link, links[kind])
		}
		apart[key] = links
	}
	for _, child := range d.Subnets {
		if was, exists := live.find(child.ResourceGroup, child.Network, child.Name); exists {
			a.strip(subnetWrite{at: child.Source, network: child.Network, was: was, links: child.Links, later: apart[subnetKey(child.Network, child.Name)], condition: child.Condition})
		}
	}
	for _, put := range d.Puts {
		for _, name := range put.Subnets {
			if was, exists := live.find(put.ResourceGroup, put.Network, name); exists && was.Links != (hazards.Links{}) {
				a.strip(subnetWrite{at: put.Source, network: put.Network, was: was, links: put.Links[strings.ToLower(name)], later: apart[subnetKey(put.Network, name)], condition: put.Condition})
			}
		}
	}
}

func (a *auditor) strip(w subnetWrite) {
	name := "subnet " + w.network + "/" + w.was.Name
	lost, unknown := w.was.Stripped(w.links)
	switch {
	case len(lost) > 0 && w.condition != "":
		a.skip(SubnetStripped, w.at, name, "whether it loses its "+lost[0].String()+" depends on "+w.condition, supplyParameters)
		return
	case len(lost) == 0 && len(unknown) > 0:
		a.skip(SubnetStripped, w.at, name, "whether it keeps its "+unknown[0].String()+" is known only at deployment", "")
		return
	}
	if a.judged(SubnetStripped); len(lost) == 0 {
		return
	}
	severity, outcome := Warning, "A second write in the same deployment makes up for it, but the subnet is without it in between."
	var what, properties []string
	for _, kind := range lost {
		what, properties = append(what, fmt.Sprintf("%s %s", kind, path.Base(w.was.Links[kind]))), append(properties, kind.Property())
		if w.later[kind] == "" {
			severity, outcome = Error, "Azure reports no error, and the subnet's traffic is then routed or filtered differently."
		}
	}
	fix := "Repeat " + strings.Join(properties, " and ") + " in the subnet's properties, or stop deploying the subnet."
	if w.terraform {
		fix = "Declare the association in the configuration, or have Terraform leave it alone with ignore_changes."
	}
	a.find(SubnetStripped, severity, w.at, name, "This keeps the subnet and removes its "+strings.Join(what, " and its ")+". "+outcome, fix)
}
