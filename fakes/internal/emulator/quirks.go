package emulator

import (
	"github.com/relapse/relapse/internal/azure/emulatorapi"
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
	return s.quirks.asked
}

// scaleUpRegeneratesNetwork: a scale-up writes back only the subnets, routes and rules that AKS made.
func (q quirks) scaleUpRegeneratesNetwork() bool { return q.asked.Subnets == emulatorapi.Regenerate }

// updateSkipsLiveNodes: a pool's changed labels and taints reach only the machines that boot later.
func (q quirks) updateSkipsLiveNodes() bool { return q.asked.PoolUpdates == emulatorapi.NewNodes }

// scaleUpBootsOriginalPool: a new machine gets the labels and taints that its pool was created with.
func (q quirks) scaleUpBootsOriginalPool() bool { return q.asked.NewNodes == emulatorapi.Creation }

// updateDropsSpotLabel: a label update also removes the label that AKS put on a spot pool.
func (q quirks) updateDropsSpotLabel() bool { return q.asked.PlatformLabels == emulatorapi.Drop }
