package emulator

import (
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/text/glob"
)

// quirks are the ways in which the emulator can be asked to differ from today's
// AKS on a subscription without limits. Each is off until it is asked for, and
// this file is the only one that reads them.
type quirks struct{ asked emulatorapi.Provider }

// SetProvider changes the fields that change sets, and returns all of them.
func (s *Server) SetProvider(change emulatorapi.Provider) emulatorapi.Provider {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quirks.asked = s.quirks.asked.With(change)
	return s.quirks.asked.With(emulatorapi.Provider{}) // a copy
}

// scaleUpRegeneratesNetwork: a scale-up writes back only the subnets, routes and rules that AKS made.
func (q quirks) scaleUpRegeneratesNetwork() bool { return q.asked.Subnets == emulatorapi.Regenerate }

// updateSkipsLiveNodes: a pool's changed labels and taints reach only the machines that boot later.
func (q quirks) updateSkipsLiveNodes() bool { return q.asked.PoolUpdates == emulatorapi.NewNodes }

// scaleUpBootsOriginalPool: a new machine gets the labels and taints that its pool was created with.
func (q quirks) scaleUpBootsOriginalPool() bool { return q.asked.NewNodes == emulatorapi.Creation }

// updateDropsSpotLabel: a label update also removes the label that AKS put on a spot pool.
func (q quirks) updateDropsSpotLabel() bool { return q.asked.PlatformLabels == emulatorapi.Drop }

// forbidsImageReference: a write that repeats an AKS machine's image gets 403, as on Azure.
func (q quirks) forbidsImageReference() bool { return q.asked.ImageReference == emulatorapi.Forbid }

// denies: the caller's roles lack an action.
func (q quirks) denies(action string) bool { return matchesAny(q.deniedActions(), action) }

func (q quirks) deniedActions() []string { return q.asked.DeniedActions }

// unregistered: the subscription is not registered with a resource provider.
func (q quirks) unregistered(provider string) bool {
	return matchesAny(q.asked.UnregisteredProviders, provider)
}

// offeredVersions: AKS creates only these in a region, the first by default. None means any.
func (q quirks) offeredVersions(region string) []string {
	if !q.limited(region) {
		return nil
	}
	return q.asked.OfferedVersions
}

// closes: the subscription cannot have a VM size in a region.
func (q quirks) closes(region, size string) bool {
	return q.limited(region) && matchesAny(q.asked.ClosedSizes, size)
}

// quota: the most vCPUs that a region allows under that name.
func (q quirks) quota(region, name string) int {
	for asked, limit := range q.asked.VCPUQuota {
		if q.limited(region) && strings.EqualFold(asked, name) {
			return limit
		}
	}
	return 100_000_000
}

func (q quirks) limited(region string) bool {
	return len(q.asked.LimitedRegions) == 0 || matchesAny(q.asked.LimitedRegions, region)
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return glob.Match(glob.Only("*", strings.ToLower(pattern)), strings.ToLower(name))
	})
}
