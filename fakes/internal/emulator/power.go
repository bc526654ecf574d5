package emulator

import (
	"context"
	"net/http"
	"strings"

	"github.com/relapse/relapse/fakes/internal/doc"
)

const powerCode = "properties.powerState.code"

func stopped(cluster *resource) bool { return cluster.body.Text(powerCode) == "Stopped" }

// notStopped refuses what a stopped cluster cannot do, which is all but to start or to be deleted.
func notStopped(cluster *resource) error {
	if stopped(cluster) {
		return badRequest("OperationNotAllowed", "Operations are not allowed while the managed cluster '%s' is not in the Running power state. Start it first.", cluster.name)
	}
	return nil
}

func setPower(cluster *resource, code string) {
	cluster.set(powerCode, code)
	for _, pool := range cluster.list(poolType) {
		pool.set(powerCode, code)
	}
}

// stopCluster deletes every machine. The pools keep their counts for the start.
func (s *Server) stopCluster(c *call) (reply, error) {
	if err := c.mayWrite(); err != nil {
		return reply{}, err
	}
	cluster := c.resource
	return s.begin(c, task{state: "Stopping", work: func(ctx context.Context) error {
		setPower(cluster, "Stopped")
		var all []*resource
		for _, pool := range cluster.list(poolType) {
			all = append(all, poolInstances(pool)...)
		}
		// All go dark before any Node is deleted, so that no pod moves to a machine that is about to go.
		if err := s.deallocate(ctx, all); err != nil {
			return err
		}
		err := s.administer(ctx, cluster, all, func(a nodeAdmin, ctx context.Context, nodes []string) error {
			_ = a.cordon(ctx, nodes, true) // a guard on Nodes cannot keep the machines running
			return a.markDown(ctx, nodes)
		})
		for _, pool := range cluster.list(poolType) {
			if err == nil {
				err = s.removeInstances(ctx, poolInstances(pool))
			}
		}
		return err
	}}).accepted(c), nil
}

// startCluster gives every pool its count of new machines.
func (s *Server) startCluster(c *call) (reply, error) {
	cluster := c.resource
	if err := aksBusy(cluster); err != nil {
		return reply{}, err
	}
	if !stopped(cluster) {
		return reply{}, badRequest("OperationNotAllowed", "The managed cluster '%s' is not stopped.", cluster.name)
	}
	return s.begin(c, task{state: "Starting", work: func(ctx context.Context) error {
		setPower(cluster, "Running")
		return s.reconcileCluster(ctx, cluster)
	}}).accepted(c), nil
}

func isSpot(p doc.Object) bool { return strings.EqualFold(p.Text("scaleSetPriority"), "Spot") }

// simulateEviction takes a spot machine away with no drain. As in Azure, the answer names no operation.
func (s *Server) simulateEviction(c *call) (reply, error) {
	instance, profile := c.resource, c.parent.body.Object(vmProfile)
	if !strings.EqualFold(profile.Text("priority"), "Spot") {
		return reply{}, conflict("OperationNotAllowed", "An eviction can be simulated only on a spot machine, and '%s' is not one.", instanceName(instance))
	}
	eviction := task{state: deleting, work: func(ctx context.Context) error { return s.destroy(ctx, instance) }}
	if strings.EqualFold(profile.Text("evictionPolicy"), "Deallocate") {
		eviction = task{state: updating, work: func(ctx context.Context) error { return s.deallocate(ctx, []*resource{instance}) }}
	}
	s.begin(c, eviction)
	return reply{status: http.StatusNoContent}, nil
}

// deallocate stops machines and keeps their instances. Their Nodes stay, and turn NotReady.
func (s *Server) deallocate(ctx context.Context, instances []*resource) error {
	for _, instance := range instances {
		instance.instance.power = deallocated
	}
	return s.onMachines(ctx, instances, func(_, instance *resource) machineCall {
		name, state, booted := nodeName(instance), instance.instance, instance.instance.image != ""
		return func(k Cluster) error {
			if switchable, is := k.(switchableCluster); is && booted && !state.removed {
				return switchable.PowerOff(ctx, name)
			}
			return nil
		}
	}, func(_, _ *resource) {})
}
