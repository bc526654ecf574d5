// Package emulatorapi is the emulator's control routes: their bodies, and a
// client that reaches them the way the SDK reaches ARM.
package emulatorapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/relapse/relapse/internal/azure"
)

// Header is on every response of the emulator.
const Header = "X-Relapse-Emulator"

// The control routes.
const (
	FaultsPath      = "/relapse/faults"
	LabelLossesPath = "/relapse/label-losses"
	ProviderPath    = "/relapse/provider"
	InstancesPath   = "/relapse/instances"
)

// ErrNotEmulator means that the endpoint is Azure, or anything else that has no control routes.
var ErrNotEmulator = errors.New("this needs the ARM emulator, and the endpoint is not one")

// Client calls the control routes. Faults never apply to them.
type Client struct {
	sdk *arm.Client
}

// New returns a client for the emulator behind c.
func New(c *azure.Client) (*Client, error) {
	if c == nil || !c.Simulated {
		return nil, ErrNotEmulator
	}
	client, err := arm.NewClient("relapse", "v1.0.0", c.Credential, c.Options)
	return &Client{sdk: client}, err
}

// AddFault starts a fault, and returns it with its ID.
func (c *Client) AddFault(ctx context.Context, f Fault) (Fault, error) {
	return call[Fault](ctx, c, http.MethodPost, FaultsPath, f)
}

// Fault returns a fault with its hits so far.
func (c *Client) Fault(ctx context.Context, id string) (Fault, error) {
	return call[Fault](ctx, c, http.MethodGet, FaultsPath+"/"+url.PathEscape(id), nil)
}

// RemoveFault ends a fault, releases what it holds, and returns it with its hits.
func (c *Client) RemoveFault(ctx context.Context, id string) (Fault, error) {
	return call[Fault](ctx, c, http.MethodDelete, FaultsPath+"/"+url.PathEscape(id), nil)
}

// AddLabelLoss starts a loss for the machines that boot from now on, and returns it with its ID.
func (c *Client) AddLabelLoss(ctx context.Context, l LabelLoss) (LabelLoss, error) {
	return call[LabelLoss](ctx, c, http.MethodPost, LabelLossesPath, l)
}

// LabelLoss returns a loss with the nodes that it has hit so far.
func (c *Client) LabelLoss(ctx context.Context, id string) (LabelLoss, error) {
	return call[LabelLoss](ctx, c, http.MethodGet, LabelLossesPath+"/"+url.PathEscape(id), nil)
}

// RemoveLabelLoss ends a loss, and returns it with the nodes that it hit.
func (c *Client) RemoveLabelLoss(ctx context.Context, id string) (LabelLoss, error) {
	return call[LabelLoss](ctx, c, http.MethodDelete, LabelLossesPath+"/"+url.PathEscape(id), nil)
}

// Provider returns how the resource provider behaves now.
func (c *Client) Provider(ctx context.Context) (Provider, error) {
	return call[Provider](ctx, c, http.MethodGet, ProviderPath, nil)
}

// SetProvider changes the fields that p sets, and returns all of them.
func (c *Client) SetProvider(ctx context.Context, p Provider) (Provider, error) {
	return call[Provider](ctx, c, http.MethodPatch, ProviderPath, p)
}

// Instances returns every scale set instance, with its count of reimages.
func (c *Client) Instances(ctx context.Context) ([]Instance, error) {
	return call[[]Instance](ctx, c, http.MethodGet, InstancesPath, nil)
}

func call[T any](ctx context.Context, c *Client, method, path string, body any) (result T, err error) {
	req, err := runtime.NewRequest(ctx, method, runtime.JoinPaths(c.sdk.Endpoint(), path))
	if err != nil {
		return result, err
	}
	if body != nil {
		if err := runtime.MarshalAsJSON(req, body); err != nil {
			return result, err
		}
	}
	resp, err := c.sdk.Pipeline().Do(req)
	if err != nil {
		return result, err
	}
	defer resp.Body.Close()
	if resp.Header.Get(Header) == "" {
		return result, ErrNotEmulator
	}
	if resp.StatusCode >= http.StatusBadRequest {
		return result, fmt.Errorf("%s %s: %w", method, path, runtime.NewResponseError(resp))
	}
	err = runtime.UnmarshalAsJSON(resp, &result)
	return result, err
}
