package emulator

import (
	"slices"
	"strings"

	"github.com/relapse/relapse/fakes/internal/doc"
)

// overtake cancels an instance's running updates if c forces a detach. That is
// how the disk driver gets past a detach that does not end.
func (s *Server) overtake(c *call) error {
	forced := func(entry doc.Object) bool { return strings.EqualFold(entry.Text("detachOption"), "ForceDetach") }
	forcedInList := func(entry doc.Object) bool { return entry.Bool("toBeDetached") && forced(entry) }
	if !slices.ContainsFunc(c.body.Objects("dataDisksToDetach"), forced) && !slices.ContainsFunc(c.body.Objects(dataDisks), forcedInList) {
		return nil
	}
	for _, op := range slices.Clone(c.resource.running) {
		if op.state == updating {
			op.cancel(conflict("OperationPreempted", "The operation was preempted by a forced detach from '%s'.", instanceName(c.resource)))
			s.await(op)
		}
	}
	if c.resource.gone {
		return notFound(c.kind, c.parent, c.name)
	}
	return nil
}
