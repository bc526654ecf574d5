package emulator

import (
	"context"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
)

// instanceActions are the POSTs that one instance and a whole scale set share.
func (s *Server) instanceActions() map[string]handler {
	return map[string]handler{
		"reimage":    s.onInstances(s.reimage, false),
		"reimageall": s.onInstances(s.reimage, false),
		"start":      s.power("running"),
		"restart":    s.power("running"),
		"poweroff":   s.power("stopped"),
		"deallocate": s.power(deallocated),
	}
}

// onInstances serves an action. On a scale set it hits the instanceIds of the
// body, and without them every instance, unless they are required.
func (s *Server) onInstances(act func(context.Context, []*resource) error, required bool) handler {
	return func(c *call) (reply, error) {
		instances := []*resource{c.resource}
		if c.resource.is(scaleSetType) {
			var err error
			if instances, err = s.chosenInstances(c, required); err != nil {
				return reply{}, err
			}
		}
		return s.begin(c, task{state: updating, work: func(ctx context.Context) error {
			return act(ctx, present(instances))
		}}).accepted(c), nil
	}
}

func (s *Server) chosenInstances(c *call, required bool) ([]*resource, error) {
	if err := c.decode(new(armcompute.VirtualMachineScaleSetVMInstanceIDs)); err != nil {
		return nil, err
	}
	ids := c.body.Texts("instanceIds")
	if len(ids) == 0 && required {
		return nil, invalidParameter("instanceIds", "Required parameter 'instanceIds' is missing (null).")
	}
	if len(ids) == 0 || slices.Contains(ids, "*") {
		return c.resource.list(instanceType), nil
	}
	var chosen []*resource
	for _, id := range ids {
		instance := s.child(c.resource, instanceType, id)
		if instance == nil {
			return nil, unknownInstance(id)
		}
		chosen = append(chosen, instance)
	}
	slices.SortFunc(chosen, byCreation)
	return slices.Compact(chosen), nil
}

// reimage boots instances afresh. Their data disks stay attached.
func (s *Server) reimage(ctx context.Context, instances []*resource) error {
	for _, instance := range instances {
		instance.instance.reimages++
		instance.instance.power = "running"
	}
	if err := s.boot(ctx, instances); err != nil {
		return err
	}
	for _, instance := range instances {
		if len(instance.running) == 0 {
			instance.state = succeeded
		}
	}
	return nil
}

func (s *Server) power(state string) handler {
	act := s.onInstances(func(_ context.Context, instances []*resource) error {
		for _, instance := range instances {
			instance.instance.power = state
		}
		return nil
	}, false)
	return func(c *call) (reply, error) {
		if c.resource.top().scaleSet.pool != nil {
			// Its Node would not notice, and the success would be made up.
			return reply{}, notImplemented("%s on the machines of an agent pool", c.tail[0])
		}
		return act(c)
	}
}
