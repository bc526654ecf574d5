package emulator

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/relapse/relapse/fakes/internal/doc"
)

// The vCPU quotas that are not those of a family.
const (
	regionalQuota = "cores"
	spotQuota     = "lowPriorityCores"
)

// authorize refuses what the subscription's roles and registrations, or a node resource group's lockdown, would.
func (s *Server) authorize(c *call) error {
	switch {
	case s.quirks.denies(c.operation) && !c.asksPermissions():
		return refuse(http.StatusForbidden, "AuthorizationFailed", "The client does not have authorization to perform action '%s' over scope '%s'.", c.operation, c.URL.Path)
	case c.kind == nil || c.Method == http.MethodGet || c.Method == http.MethodHead:
		return nil
	case c.Method == http.MethodPut && s.quirks.unregistered(c.kind.provider()):
		return conflict("MissingSubscriptionRegistration", "The subscription is not registered to use namespace '%s'.", c.kind.provider())
	case len(c.names) == 0 || c.kinds[0].name != groupType:
		return nil
	}
	if group := s.child(s.subscription(c.subscription), groupType, c.names[0]); group != nil {
		if cluster := s.find(clusterType, group.body.Text("managedBy")); cluster != nil && cluster.body.Text("properties.nodeResourceGroupProfile.restrictionLevel") == "ReadOnly" {
			return refuse(http.StatusForbidden, "DenyAssignmentAuthorizationFailed", "Access to '%s' is denied by the deny assignment on the node resource group.", c.URL.Path)
		}
	}
	return nil
}

func (c *call) asksPermissions() bool {
	return c.Method == http.MethodGet && c.tailIs("providers", "Microsoft.Authorization", "permissions")
}

// checkImageReference refuses a write that repeats the image of an AKS machine, which lies in a subscription of Microsoft's.
func (s *Server) checkImageReference(c *call, path string) error {
	if image := c.body.Text(path + ".storageProfile.imageReference.id"); s.quirks.forbidsImageReference() && strings.HasPrefix(image, aksGalleries) {
		return refuse(http.StatusForbidden, "LinkedAuthorizationFailed",
			"The client may write '%s', but may not read '%s', which lies in a subscription of another tenant.", c.name, image)
	}
	return nil
}

// checkMachines refuses to give pools more machines than they have, where their size is closed or the quota is used up.
func (s *Server) checkMachines(subscription *resource, region string, growth ...growth) error {
	used := s.vcpusInUse(subscription, region)
	for _, g := range growth {
		size := g.pool.Text("vmSize")
		if g.machines <= 0 {
			continue
		}
		if s.quirks.closes(region, size) {
			return badRequest("BadRequest", "The VM size of %s is not allowed in your subscription in location '%s'.", size, region)
		}
		wanted := g.machines * vcpus(size)
		for _, quota := range quotasOf(size, isSpot(g.pool)) {
			if left := s.quirks.quota(region, quota) - used[quota]; wanted > left {
				return badRequest("ErrCode_InsufficientVCPUQuota", "Insufficient vcpu quota for %s in location %s: requested %d, remaining %d.", quota, region, wanted, max(left, 0))
			}
			used[quota] += wanted
		}
	}
	return nil
}

// growth is how many machines a write adds to the pool that has those properties.
type growth struct {
	pool     doc.Object
	machines int
}

func growthOf(old *resource, body doc.Object) growth {
	g := growth{body.Object("properties"), body.Int("properties.count")}
	if old != nil {
		g.machines -= len(runningInstances(old))
	}
	return g
}

func quotasOf(size string, spot bool) []string {
	if spot {
		return []string{spotQuota}
	}
	return []string{regionalQuota, family(size)}
}

func (s *Server) vcpusInUse(subscription *resource, region string) map[string]int {
	used := map[string]int{}
	for _, set := range s.everywhere(scaleSetType) {
		if set.root() == subscription && set.region() == region {
			size := set.body.Text("sku.name")
			for _, quota := range quotasOf(size, strings.EqualFold(set.body.Text(vmProfile+".priority"), "Spot")) {
				used[quota] += len(set.children) * vcpus(size)
			}
		}
	}
	return used
}

func (s *Server) listUsages(c *call) reply {
	region, names := regionName(c.tail[3]), []string{regionalQuota, spotQuota}
	for _, size := range listedSizes() {
		names = append(names, family(size))
	}
	used, usages := s.vcpusInUse(c.parent, region), []doc.Object{}
	for _, name := range slices.Compact(names) {
		usages = append(usages, doc.Object{
			"name": doc.Object{"value": name, "localizedValue": name}, "unit": "Count", "currentValue": used[name], "limit": s.quirks.quota(region, name),
		})
	}
	return ok(doc.Object{"value": usages})
}

func (s *Server) listSizes(c *call) (reply, error) {
	term := filterTerm.FindStringSubmatch(c.URL.Query().Get("$filter"))
	if term == nil || !strings.EqualFold(term[1], "location") {
		return reply{}, notImplemented("a list of sizes with no $filter on the location")
	}
	region, skus := regionName(term[2]), []doc.Object{}
	for _, size := range listedSizes() {
		restrictions := []doc.Object{}
		if s.quirks.closes(region, size) {
			restrictions = append(restrictions, doc.Object{"type": "Location", "values": []string{region}, "reasonCode": "NotAvailableForSubscription"})
		}
		skus = append(skus, doc.Object{
			"resourceType": "virtualMachines", "name": size, "family": family(size), "locations": []string{region}, "restrictions": restrictions,
			"capabilities": []doc.Object{{"name": "vCPUs", "value": fmt.Sprint(vcpus(size))}},
		})
	}
	return ok(doc.Object{"value": skus}), nil
}

func (s *Server) listVersions(c *call) reply {
	region := regionName(c.tail[3])
	offered := s.quirks.offeredVersions(region)
	if len(offered) == 0 { // every version is accepted, and this stands for them
		for minor := 16; minor <= 45; minor++ {
			for patch := range 21 {
				offered = append(offered, fmt.Sprintf("1.%d.%d", minor, patch))
			}
		}
		offered = append(offered, s.config.KubernetesVersion)
	}
	minors, values := map[string]doc.Object{}, []doc.Object{}
	for _, version := range offered {
		minor := minorOf(version)
		if minors[minor] == nil {
			minors[minor] = doc.Object{
				"version": minor, "isDefault": minor == minorOf(s.defaultVersion(region)), "patchVersions": doc.Object{},
				"capabilities": doc.Object{"supportPlan": []string{"KubernetesOfficial"}},
			}
			values = append(values, minors[minor])
		}
		minors[minor].Object("patchVersions")[version] = doc.Object{"upgrades": []string{}}
	}
	return ok(doc.Object{"values": values})
}

func (s *Server) defaultVersion(region string) string {
	return cmp.Or(append(slices.Clone(s.quirks.offeredVersions(region)), s.config.KubernetesVersion)...)
}
