package audit

import (
	"slices"

	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/diagnose/inventory"
)

// BeforeScaleUp finds the subnets that a cluster would lose if AKS wrote its network
// back with only its own. The inventory has that cluster's networks.
func BeforeScaleUp(inv *inventory.Inventory, cluster hazards.Pool) Report {
	a := newAuditor(inv, nil)
	for _, network := range inv.Networks {
		a.judged(SubnetDropped)
		for _, s := range hazards.ForeignSubnets(cluster, network) {
			outcome := "It is empty, so it would be deleted silently."
			if len(s.UsedBy) > 0 {
				outcome = "It is in use by " + firstUser(s) + ", so the scale-up would fail, and leave the cluster Failed."
			}
			a.add(Finding{
				Rule: SubnetDropped, Severity: Error, Object: "subnet " + network.Name + "/" + s.Name, Scenario: "network-preflight-stops-scale-up",
				Message: "AKS manages this network and did not make the subnet, so a scale-up may write the network without it. " + outcome,
				Fix:     "Move the subnet to a peered network of your own.",
			})
		}
	}
	return a.report
}

// BeforeApply applies only the rules for networks, to plans, what-if results and templates.
func BeforeApply(inv *inventory.Inventory, unreadable []inventory.Unreadable) Report {
	a := newAuditor(inv, unreadable)
	a.gaps()
	a.subnets()
	a.report.NotChecked = slices.DeleteFunc(a.report.NotChecked, func(u Unchecked) bool {
		return !slices.Contains([]Rule{"", Input, SubnetDropped, SubnetStripped}, u.Rule)
	})
	return a.finish()
}

// PreflightExitCode is 0 only if nothing is at risk, and nothing was left unchecked.
func (r Report) PreflightExitCode() int {
	switch {
	case r.Files.Unreadable > 0:
		return ExitUnreadable
	case r.count(Error) > 0:
		return ExitFindings
	case len(r.NotChecked) > 0:
		return ExitNoVerdict
	}
	return ExitClean
}
