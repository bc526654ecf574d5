package azure

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
)

// Option adds to a request.
type Option func(http.Header)

// IfMatch makes a write conditional on an ETag.
func IfMatch(etag string) Option {
	return func(h http.Header) { h.Set("If-Match", etag) }
}

// Do sends one request through the SDK's pipeline, waits for any operation
// that it starts, and returns the result as ARM shapes it. The path is a
// resource id, perhaps with a query; its api-version defaults to the SDK's.
func (c *Client) Do(ctx context.Context, method, path string, body any, options ...Option) (map[string]any, error) {
	wait, err := c.Begin(ctx, method, path, body, options...)
	if err != nil {
		return nil, err
	}
	return wait(ctx)
}

// Begin is Do in two halves: it returns once ARM has accepted the request.
func (c *Client) Begin(ctx context.Context, method, path string, body any, options ...Option) (wait func(context.Context) (map[string]any, error), err error) {
	resp, pipeline, err := c.send(ctx, method, path, body, options)
	if err != nil {
		return nil, err
	}
	if method == http.MethodGet {
		var result map[string]any
		err := runtime.UnmarshalAsJSON(resp, &result)
		return func(context.Context) (map[string]any, error) { return result, nil }, err
	}
	poller, err := runtime.NewPoller[map[string]any](resp, pipeline, nil)
	if err != nil {
		return nil, Explain(err)
	}
	return func(ctx context.Context) (map[string]any, error) { return Wait(ctx, c, poller) }, nil
}

// Read decodes the resource at path into a value, such as one of the SDK's models.
func (c *Client) Read(ctx context.Context, path string, into any) error {
	resp, _, err := c.send(ctx, http.MethodGet, path, nil, nil)
	if err != nil {
		return err
	}
	return runtime.UnmarshalAsJSON(resp, into)
}

func (c *Client) send(ctx context.Context, method, path string, body any, options []Option) (*http.Response, runtime.Pipeline, error) {
	client, err := arm.NewClient("relapse", "v1.0.0", c.Credential, c.Options)
	if err != nil {
		return nil, runtime.Pipeline{}, err
	}
	pipeline := client.Pipeline()
	address, err := c.address(path)
	if err != nil {
		return nil, pipeline, err
	}
	req, err := runtime.NewRequest(ctx, method, address)
	if err != nil {
		return nil, pipeline, err
	}
	req.Raw().Header.Set("Accept", "application/json")
	for _, option := range options {
		option(req.Raw().Header)
	}
	if body != nil {
		if err := runtime.MarshalAsJSON(req, body); err != nil {
			return nil, pipeline, err
		}
	}
	resp, err := pipeline.Do(req)
	if err == nil && resp.StatusCode/100 != 2 {
		err = runtime.NewResponseError(resp)
	}
	return resp, pipeline, Explain(err)
}

// address takes only a path, so that no caller can send the token elsewhere.
func (c *Client) address(path string) (string, error) {
	u, err := url.Parse(path)
	if err != nil || !strings.HasPrefix(path, "/") || u.Host != "" {
		return "", fmt.Errorf("%q is not an ARM path such as /subscriptions/ID/resourceGroups/NAME", path)
	}
	if query := u.Query(); !query.Has("api-version") {
		version := apiVersion(u.Path)
		if version == "" {
			return "", fmt.Errorf("no api-version is known for %s; add ?api-version=DATE", path)
		}
		query.Set("api-version", version)
		u.RawQuery = query.Encode()
	}
	return c.Endpoint() + u.String(), nil
}

// apiVersion is what the SDK's own client for a path sends.
func apiVersion(path string) string {
	_, typed, found := strings.Cut(strings.ToLower(path), "/providers/")
	switch {
	case !found:
		return "2025-04-01"
	case strings.HasPrefix(typed, "microsoft.containerservice/"):
		return "2026-01-01"
	case strings.HasPrefix(typed, "microsoft.compute/disks"):
		return "2026-03-02"
	case strings.HasPrefix(typed, "microsoft.compute/"):
		return "2026-04-01"
	case strings.HasPrefix(typed, "microsoft.network/"):
		return "2025-03-01"
	}
	return ""
}

// Wait follows a long-running operation to its end. It stands in for
// PollUntilDone, which polls an emulator no faster than once a second.
func Wait[T any](ctx context.Context, c *Client, poller *runtime.Poller[T]) (T, error) {
	if !c.Simulated {
		result, err := poller.PollUntilDone(ctx, &runtime.PollUntilDoneOptions{Frequency: c.PollEvery()})
		return result, Explain(err)
	}
	var none T
	for pause := 5 * time.Millisecond; !poller.Done(); pause = min(pause*3/2, c.PollEvery()/2) {
		select {
		case <-ctx.Done():
			return none, ctx.Err()
		case <-time.After(pause):
		}
		if _, err := poller.Poll(ctx); err != nil {
			return none, Explain(err)
		}
	}
	result, err := poller.Result(ctx)
	return result, Explain(err)
}
