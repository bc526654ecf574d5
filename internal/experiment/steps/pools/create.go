package pools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/nested"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// CreatePool adds a Linux node pool to the managed cluster, on the subnets of
// its system pool. It never takes over a pool that is already there.
type CreatePool struct {
	// Name is the pool's name.
	Name Name `json:"name"`
	// Count is the number of nodes.
	Count int `json:"count"`
	// Labels are the pool's node labels.
	Labels map[string]string `json:"labels,omitempty"`
	// Taints are the pool's node taints, each key=value:Effect.
	Taints []Taint `json:"taints,omitempty"`
	// Zones are availability zones, such as 1, 2 and 3.
	Zones []string `json:"zones,omitempty"`
	// Mode is User, the default, or System.
	Mode string `json:"mode,omitempty"`
	// VMSize is by default that of the system pool, which the region is known to offer.
	VMSize string `json:"vmSize,omitempty"`
	// KubernetesVersion is by default the cluster's.
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// Spot makes it a pool of spot machines.
	Spot bool `json:"spot,omitempty"`
	// MaxPods is the most pods on one node.
	MaxPods int `json:"maxPods,omitempty"`
	// MaxSurge is how many nodes an upgrade adds, as a number or a percentage. AKS's default is 10%.
	MaxSurge string `json:"maxSurge,omitempty"`
	// MinCount is the floor of an autoscaled pool. The emulator keeps it, and never scales up for pods.
	MinCount int `json:"minCount,omitempty"`
	// MaxCount turns the autoscaler on, and is the most nodes that it may ask for.
	MaxCount int `json:"maxCount,omitempty"`
	// OnlyIf, where it is given and empty, skips the step. Give it a param.
	OnlyIf *string `json:"onlyIf,omitempty"`
	Waiting
}

var surgeForm = regexp.MustCompile(`^\d{1,4}%?$`)

// Validate refuses what AKS would.
func (c *CreatePool) Validate() error {
	if c.Mode != "" && c.Mode != "User" && c.Mode != "System" {
		return yamlfile.InField("mode", fmt.Errorf("%q is not a mode; write User or System", c.Mode))
	}
	if c.MaxPods < 0 {
		return yamlfile.InField("maxPods", errors.New("it cannot be negative"))
	}
	if c.MaxSurge != "" && !surgeForm.MatchString(c.MaxSurge) {
		return yamlfile.InField("maxSurge", fmt.Errorf("%q is neither a number of nodes nor a percentage such as 33%%", c.MaxSurge))
	}
	if (c.MinCount != 0 || c.MaxCount != 0) && (c.MinCount < 0 || c.Count < c.MinCount || c.MaxCount < c.Count) {
		return yamlfile.InField("count", errors.New("an autoscaled pool needs a maxCount, and a count from minCount to maxCount"))
	}
	return cmp.Or(validCount(c.Count), validLabels(c.Labels))
}

func (c *CreatePool) skipped() bool { return c.OnlyIf != nil && strings.TrimSpace(*c.OnlyIf) == "" }

// PoolSize tells the check of a region's quota what the step asks for.
func (c *CreatePool) PoolSize() (pool string, count int, apart bool) {
	return string(c.Name), c.Count, c.skipped() || c.Spot || c.VMSize != ""
}

// Plan implements step.Planner.
func (c *CreatePool) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	if c.skipped() {
		return nil, nil
	}
	return plan("create pool %s with a count of %d", c.Name, c.Count)
}

// Do creates the pool and reads it back.
func (c *CreatePool) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	if c.skipped() {
		return nil, nil
	}
	pools, err := clientOf(arm)
	if err != nil {
		return nil, err
	}
	others, err := pools.Azure.List(ctx, "agentPools")
	if err != nil {
		return nil, err
	}
	var system map[string]any
	for _, other := range others {
		if strings.EqualFold(nested.Text(other, "name"), string(c.Name)) {
			return nil, fmt.Errorf("cluster %s already has a pool named %s; choose another name", pools.Azure.Cluster, c.Name)
		}
		if system == nil && nested.Text(other, "properties", "mode") == "System" {
			system = other
		}
	}
	var pool agentpool.Pool
	pool.Name = string(c.Name)
	pool, err = c.around(ctx, arm, pools, pool, func() error {
		onlyIfNew := func(h http.Header) { h.Set("If-None-Match", "*") }
		return pools.Do(ctx, http.MethodPut, pools.Path(pool.Name), map[string]any{"properties": c.properties(system)}, onlyIfNew)
	})
	if err != nil {
		return nil, fmt.Errorf("create pool %s: %w", c.Name, err)
	}
	return []string{fmt.Sprintf("pool %s, new with a count of %d", pool.Name, pool.Count)}, nil
}

func (c *CreatePool) properties(system map[string]any) map[string]any {
	p := map[string]any{"count": c.Count, "mode": cmp.Or(c.Mode, "User"), "osType": "Linux", "type": "VirtualMachineScaleSets"}
	for key, value := range map[string]string{
		"vmSize":              cmp.Or(c.VMSize, nested.Text(system, "properties", "vmSize")),
		"vnetSubnetID":        nested.Text(system, "properties", "vnetSubnetID"),
		"podSubnetID":         nested.Text(system, "properties", "podSubnetID"),
		"orchestratorVersion": c.KubernetesVersion,
	} {
		if value != "" {
			p[key] = value
		}
	}
	if len(c.Labels) > 0 {
		p["nodeLabels"] = c.Labels
	}
	if len(c.Taints) > 0 {
		p["nodeTaints"] = c.Taints
	}
	if len(c.Zones) > 0 {
		p["availabilityZones"] = c.Zones
	}
	if c.MaxPods > 0 {
		p["maxPods"] = c.MaxPods
	}
	if c.MaxSurge != "" {
		p["upgradeSettings"] = map[string]string{"maxSurge": c.MaxSurge}
	}
	if c.MaxCount > 0 {
		p["enableAutoScaling"], p["minCount"], p["maxCount"] = true, c.MinCount, c.MaxCount
	}
	if c.Spot {
		p["scaleSetPriority"], p["scaleSetEvictionPolicy"], p["spotMaxPrice"] = "Spot", "Delete", -1
	}
	return p
}
