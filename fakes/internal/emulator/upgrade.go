package emulator

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/relapse/relapse/fakes/internal/doc"
)

func (s *Server) upgradeNodeImage(c *call) (reply, error) {
	if err := c.mayWrite(); err != nil {
		return reply{}, err
	}
	// There is always a newer image, so that an upgrade always replaces the nodes.
	body := c.resource.body.Clone()
	image := body.Text("properties.nodeImageVersion")
	dot := strings.LastIndex(image, ".") + 1
	patch, _ := strconv.Atoi(image[dot:])
	body.Set("properties.nodeImageVersion", image[:dot]+strconv.Itoa(patch+1))
	s.storePool(c.parent, c.name, body)
	answer := s.beginOnPool(c, "UpgradingNodeImageVersion", s.reconcilePool).accepted(c)
	answer.body = c.resource.view()
	return answer, nil
}

// imageOf changes whenever a pool's nodes must be reimaged.
func imageOf(pool *resource) string {
	return pool.body.Text("properties.nodeImageVersion") + " " + pool.body.Text(poolVersion)
}

// upgrade rolls a pool's outdated machines: it adds surge nodes, drains and reimages
// the others a batch at a time, and then drains and deletes the surge nodes.
func (s *Server) upgrade(ctx context.Context, pool *resource) error {
	var outdated, neverBooted []*resource
	for _, instance := range runningInstances(pool) {
		switch image := instance.instance.image; {
		case image == "":
			neverBooted = append(neverBooted, instance)
		case image != imageOf(pool) && !instance.instance.surge:
			outdated = append(outdated, instance)
		}
	}
	if err := s.reimage(ctx, neverBooted); err != nil {
		return err
	}
	if isSpot(pool.body.Object("properties")) {
		return s.reimage(ctx, outdated) // AKS neither surges nor drains a spot pool
	}
	if err := s.roll(ctx, pool, outdated); err != nil {
		s.removeIdleSurge(ctx, pool)
		return err
	}
	surge := surgeInstances(pool)
	if len(surge) == 0 {
		return nil
	}
	if err := s.administer(ctx, pool.parent, surge, nodeAdmin.drain); err != nil {
		return err
	}
	return s.removeInstances(ctx, present(surge))
}

func (s *Server) roll(ctx context.Context, pool *resource, outdated []*resource) error {
	if len(outdated) == 0 {
		return nil
	}
	p := pool.body.Object("properties")
	surge, _ := upgradeSetting(p, "maxSurge") // checkUpgradeSettings has vouched for both
	unavailable, _ := upgradeSetting(p, "maxUnavailable")
	if err := s.surge(ctx, pool, min(surge, len(outdated))); err != nil {
		return err
	}
	for batch := range slices.Chunk(outdated, max(len(surgeInstances(pool))+unavailable, 1)) {
		if err := s.administer(ctx, pool.parent, present(batch), nodeAdmin.drain); err != nil {
			return err
		}
		if err := s.reimage(ctx, present(batch)); err != nil {
			return err
		}
		if err := s.administer(ctx, pool.parent, present(batch), nodeAdmin.awaitReady); err != nil {
			return err
		}
	}
	return nil
}

// surge brings a pool's surge nodes up to wanted, counting those that a failed upgrade has left.
func (s *Server) surge(ctx context.Context, pool *resource, wanted int) error {
	missing := wanted - len(surgeInstances(pool))
	if bounded, is := pool.parent.cluster.kubernetes.(boundedCluster); is {
		missing = min(missing, bounded.SpareMachines())
	}
	if err := s.checkMachines(pool.root(), pool.region(), growth{pool.body.Object("properties"), missing}); err != nil {
		return err
	}
	added, err := s.grow(ctx, pool.pool.scaleSet, missing)
	for _, instance := range added {
		instance.instance.surge = true
	}
	if err != nil {
		return err
	}
	return s.administer(ctx, pool.parent, added, nodeAdmin.awaitReady)
}

// removeIdleSurge is AKS's best effort after a failed upgrade. A surge node that has taken pods stays.
func (s *Server) removeIdleSurge(ctx context.Context, pool *resource) {
	for _, instance := range surgeInstances(pool) {
		idle := true
		err := s.administer(ctx, pool.parent, []*resource{instance}, func(a nodeAdmin, ctx context.Context, nodes []string) error {
			pods, err := a.evictable(ctx, nodes)
			idle = len(pods) == 0
			return err
		})
		if err == nil && idle && !instance.gone {
			_ = s.removeInstances(ctx, []*resource{instance}) // the upgrade's failure is the one to report
		}
	}
}

func surgeInstances(pool *resource) []*resource {
	return slices.DeleteFunc(poolInstances(pool), func(r *resource) bool { return !r.instance.surge })
}

// present leaves out the instances that were deleted while the lock was released.
func present(instances []*resource) []*resource {
	return slices.DeleteFunc(slices.Clone(instances), func(r *resource) bool { return r.gone })
}

// upgradeSetting turns a number, or a percentage of the pool rounded up, into a number of nodes.
func upgradeSetting(p doc.Object, name string) (int, error) {
	value := intstr.Parse(cmp.Or(p.Text("upgradeSettings."+name), "0"))
	return intstr.GetScaledValueFromIntOrPercent(&value, p.Int("count"), true)
}

func checkUpgradeSettings(p doc.Object) error {
	for _, name := range []string{"maxSurge", "maxUnavailable"} {
		if nodes, err := upgradeSetting(p, name); err != nil || nodes < 0 {
			return invalidParameter("agentPoolProfile.upgradeSettings."+name,
				"The %s '%s' is neither a number of nodes nor a percentage.", name, p.Text("upgradeSettings."+name))
		}
	}
	return nil
}

func upgradeFailed(cause, format string, args ...any) *azureError {
	e := conflict("UpgradeFailed", "The upgrade of the agent pool failed.")
	e.Details = []*azureError{conflict(cause, format, args...)}
	return e
}
