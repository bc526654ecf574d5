package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/diagnose/inventory"
)

// versions checks the control plane's version, since the faulty code runs there. If
// the input lacks it, the versions of pools and kubelets are used instead.
func (a *auditor) versions() {
	var onScaleSets, noProviderID groups[string]
	scaleSets, elsewhere := slices.ContainsFunc(a.Instances, func(i hazards.Instance) bool { return i.PlainVM == "" }), 0
	for _, n := range a.Nodes {
		_, onScaleSet := n.VM()
		scaleSets = scaleSets || onScaleSet
		if !onScaleSet && n.ProviderID != "" {
			elsewhere++
		}
		switch pools := a.poolsOf(n); {
		case n.KubeletVersion == "" || a.knowsControlPlane(pools):
		case onScaleSet:
			onScaleSets.add(n.KubeletVersion, n.Source, n.Name)
		case n.ProviderID == "":
			noProviderID.add(n.KubeletVersion, n.Source, n.Name)
		default:
			a.judged(AffectedVersion)
		}
	}
	for _, version := range onScaleSets.order {
		a.version(inventory.Version{Source: onScaleSets.first[version], Object: "Node " + firstFew(onScaleSets.names[version]), Version: version, OfNodes: true})
	}
	for _, version := range noProviderID.order {
		a.version(inventory.Version{Source: noProviderID.first[version], Object: "Node " + firstFew(noProviderID.names[version]), Version: version, AnyCloud: true})
	}
	for _, p := range a.Pools {
		if _, reported := onScaleSets.names["v"+p.Version]; p.Version != "" && !reported && !a.knowsControlPlane([]hazards.Pool{p}) {
			a.version(inventory.Version{
				Source: p.Source, Object: "pool " + p.Name, Version: p.Version, OfNodes: true,
				NoScaleSets: p.Type != "" && !strings.EqualFold(p.Type, "VirtualMachineScaleSets"),
			})
		}
	}
	for _, v := range a.Versions {
		if v.AnyCloud {
			if slices.ContainsFunc(a.Versions, func(other inventory.Version) bool { return other.ClusterID != "" && "v"+other.Version == v.Version }) {
				continue
			}
			v.AnyCloud, v.NoScaleSets = !scaleSets, !scaleSets && elsewhere > 0
		}
		if _, reported := onScaleSets.names["v"+v.Version]; !v.OfNodes || !reported && !a.knowsControlPlane(nil) {
			a.version(v)
		}
	}
}

// knowsControlPlane reports whether the input has the version of the cluster that holds the pools.
func (a *auditor) knowsControlPlane(pools []hazards.Pool) bool {
	return slices.ContainsFunc(a.Versions, func(v inventory.Version) bool {
		return v.AnyCloud || !v.OfNodes && hazards.VersionDecides(v.Version) && slices.ContainsFunc(pools, func(p hazards.Pool) bool {
			return strings.EqualFold(hazards.Segment(p.ID, "managedClusters"), hazards.Segment(v.ClusterID, "managedClusters"))
		})
	})
}

func (a *auditor) version(v inventory.Version) {
	regression, affected := hazards.Affected(v.Version)
	switch {
	case v.NoScaleSets:
	case !hazards.VersionDecides(v.Version):
		a.skip(AffectedVersion, v.Source, v.Object, fmt.Sprintf("%q does not name an exact release", v.Version), "kubectl version -o json")
		return
	case affected && v.AnyCloud:
		a.skip(AffectedVersion, v.Source, v.Object, v.Version+" mishandles disks on Azure scale sets, and the input does not show whether this cluster has any", supplyNodes)
		return
	case affected:
		subject := "Kubernetes " + v.Version
		if v.OfNodes {
			subject = "It runs Kubernetes " + v.Version + ", and a control plane of that release"
		}
		a.find(AffectedVersion, Error, v.Source, v.Object,
			subject+" attaches and detaches scale set disks from a stale list: it puts back disks just detached, and drops disks just attached.",
			fmt.Sprintf("Upgrade to %s or later, or go back to %s. Then check for orphaned disks.", regression.Fixed, regression.LastGood))
	}
	a.judged(AffectedVersion)
}
