package network

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/text/nested"
)

// beforeScaleUps is a policy that sends a request for more nodes only if check passes.
// It fails closed: if it cannot read what it needs, the request is not sent.
type beforeScaleUps struct {
	azure *azure.Client
	check func(context.Context) error
}

func (p beforeScaleUps) Do(req *policy.Request) (*http.Response, error) {
	ctx := req.Raw().Context()
	grows, err := addsNodes(ctx, p.azure, req)
	if err != nil {
		return nil, fmt.Errorf("preflight: %w", err)
	}
	if grows {
		if err := p.check(ctx); err != nil {
			return nil, err
		}
	}
	return req.Next()
}

// addsNodes reports whether the request is a scale-up, as a PUT of a pool or of the whole cluster.
func addsNodes(ctx context.Context, az *azure.Client, req *policy.Request) (bool, error) {
	target := req.Raw().URL.Path
	isPool := strings.EqualFold(path.Dir(target), az.ClusterID()+"/agentPools")
	if req.Raw().Method != http.MethodPut || req.Body() == nil || !isPool && !strings.EqualFold(target, az.ClusterID()) {
		return false, nil
	}
	type pool struct {
		Name  string
		Count float64
	}
	var body struct {
		Properties struct {
			Count             float64
			AgentPoolProfiles []pool
		}
	}
	data, err := io.ReadAll(req.Body())
	if err := errors.Join(err, req.RewindBody(), json.Unmarshal(data, &body)); err != nil {
		return false, err
	}
	wanted := body.Properties.AgentPoolProfiles
	if isPool {
		wanted = []pool{{path.Base(target), body.Properties.Count}}
	}
	// Compare with the scale sets: a pool's count in ARM is the last one requested, even if that failed.
	instances, err := instancesByPool(ctx, az)
	for _, pool := range wanted {
		if err == nil && pool.Count > instances[strings.ToLower(pool.Name)] {
			return true, nil
		}
	}
	return false, err
}

func instancesByPool(ctx context.Context, az *azure.Client) (map[string]float64, error) {
	sets, err := az.List(ctx, "virtualMachineScaleSets")
	instances := map[string]float64{}
	for _, set := range sets {
		instances[strings.ToLower(azure.PoolOf(set))], _ = nested.Get(set, "sku", "capacity").(float64)
	}
	return instances, err
}
