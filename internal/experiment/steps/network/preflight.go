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

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/nested"
)

// PreflightScaleUps checks each later step's request for more nodes before it is sent.
// If the cluster's own network has subnets that AKS would drop when it rewrites the
// network, the step fails with the code SubnetsAtRisk, and an Event of that reason in
// the arm's namespace names them. Commands such as az are not covered.
type PreflightScaleUps struct {
	// Regenerated lists the subnets that AKS makes itself. The default is those
	// that `relapse check` knows: aks-subnet, and the API server's and add-ons'.
	Regenerated []string `json:"regenerated,omitempty"`
}

const atRiskCode = "SubnetsAtRisk"

// Do puts the preflight into the pipeline of the arm's Azure client.
func (p *PreflightScaleUps) Do(_ context.Context, arm *step.Arm) ([]string, error) {
	az, err := step.AzureClient(arm)
	if err != nil {
		return nil, err
	}
	check := preflight{arm, az, hazards.NetworkPut{Subnets: p.Regenerated}}
	return []string{"the preflight of scale-ups"}, arm.AddAzurePolicy(check)
}

type preflight struct {
	arm   *step.Arm
	azure *azure.Client
	put   hazards.NetworkPut
}

// Do implements policy.Policy. It fails closed: if it cannot read what it needs, the
// request is not sent.
func (p preflight) Do(req *policy.Request) (*http.Response, error) {
	ctx := req.Raw().Context()
	grows, err := p.addsNodes(ctx, req)
	var subnets []string
	if grows {
		subnets, err = p.atRisk(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("preflight: %w", err)
	}
	if len(subnets) == 0 {
		return req.Next()
	}
	refused := refusal("the scale-up was not sent, since AKS would try to delete the subnets " + strings.Join(subnets, ", ") + "; move them to a network of your own")
	return nil, errors.Join(refused, p.record(ctx, string(refused)))
}

// addsNodes reports whether the request is a scale-up, as a PUT of a pool or of the whole cluster.
func (p preflight) addsNodes(ctx context.Context, req *policy.Request) (bool, error) {
	target := req.Raw().URL.Path
	isPool := strings.EqualFold(path.Dir(target), p.azure.ClusterID()+"/agentPools")
	if req.Raw().Method != http.MethodPut || req.Body() == nil || !isPool && !strings.EqualFold(target, p.azure.ClusterID()) {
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
	instances, err := p.instancesByPool(ctx)
	for _, pool := range wanted {
		if err == nil && pool.Count > instances[strings.ToLower(pool.Name)] {
			return true, nil
		}
	}
	return false, err
}

func (p preflight) instancesByPool(ctx context.Context) (map[string]float64, error) {
	sets, err := p.azure.List(ctx, "virtualMachineScaleSets")
	instances := map[string]float64{}
	for _, set := range sets {
		instances[strings.ToLower(azure.PoolOf(set))], _ = nested.Get(set, "sku", "capacity").(float64)
	}
	return instances, err
}

func (p preflight) atRisk(ctx context.Context) ([]string, error) {
	networks, err := p.azure.List(ctx, "virtualNetworks")
	if err != nil {
		return nil, err
	}
	var subnets []string
	for _, listed := range networks {
		if !strings.HasPrefix(nested.Text(listed, "name"), "aks-vnet-") {
			continue // AKS did not make it, and will not write it
		}
		var network armnetwork.VirtualNetwork
		if err := p.azure.Read(ctx, nested.Text(listed, "id"), &network); err != nil {
			return nil, err
		}
		for _, subnet := range p.dropped(hazards.FromNetwork(&network)) {
			consequence := " (empty, so it would be deleted silently)"
			if len(subnet.UsedBy) > 0 {
				consequence = " (in use, so the cluster would fail)"
			}
			subnets = append(subnets, subnet.Name+consequence)
		}
	}
	return subnets, nil
}

func (p preflight) dropped(network hazards.Network) []hazards.Subnet {
	if p.put.Subnets != nil {
		return hazards.DroppedSubnets(network, p.put)
	}
	return hazards.ForeignSubnets(hazards.Pool{ID: p.azure.ClusterID(), NodeResourceGroup: p.azure.NodeResourceGroup}, network)
}

// record creates an Event for the refusal, so that a check can see it.
func (p preflight) record(ctx context.Context, message string) error {
	namespace, err := p.arm.Namespace(ctx)
	if err != nil {
		return err
	}
	_, err = p.arm.Kubernetes().CoreV1().Events(namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: "preflight-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Namespace: namespace, Name: namespace},
		Type:           corev1.EventTypeWarning, Reason: atRiskCode, Message: message,
		Source: corev1.EventSource{Component: "relapse"}, LastTimestamp: metav1.Now(),
	}, metav1.CreateOptions{})
	return err
}

// refusal has a code as ARM's errors do, so that mayFail can name it.
type refusal string

func (r refusal) Error() string { return atRiskCode + ": " + string(r) }
func (refusal) Unwrap() error   { return &azcore.ResponseError{ErrorCode: atRiskCode} }
