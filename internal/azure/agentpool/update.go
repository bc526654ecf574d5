package agentpool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	"github.com/relapse/relapse/internal/azure"
)

var (
	errBusy     = errors.New("another operation on it has not ended")
	errOutdated = errors.New("it changed after it was read")
)

// CheckIdle fails while an operation on the pool runs, with an error that RetryBusy waits out.
func (p Pool) CheckIdle() error {
	if slices.Contains([]string{"", "succeeded", "failed", "canceled"}, strings.ToLower(p.ProvisioningState)) {
		return nil
	}
	return fmt.Errorf("pool %s is %s: %w", p.Name, p.ProvisioningState, errBusy)
}

// RetryBusy calls write again for as long as another operation is in its way, up
// to BusyTimeout. AKS starts operations of its own, and answers 409 meanwhile.
func (c Client) RetryBusy(ctx context.Context, write func() error) error {
	if c.BusyTimeout == 0 {
		return write()
	}
	last := ctx.Err()
	// However the wait ends, ARM's last answer is the error to report.
	_ = c.Await(ctx, c.BusyTimeout, func(context.Context) error {
		last = write()
		if errors.Is(last, errBusy) || errors.Is(last, errOutdated) || azure.Status(last) == http.StatusConflict && !azure.IsCapacityError(last) {
			return last
		}
		return nil
	})
	return last
}

// Do sends a write that needs no fresh read, waits for its operation, and retries as RetryBusy does.
func (c Client) Do(ctx context.Context, method, path string, body any, options ...azure.Option) error {
	return c.RetryBusy(ctx, func() error {
		_, err := c.Azure.Do(ctx, method, path, body, options...)
		return err
	})
}

// Set changes some properties of a pool and waits for the operation.
func (c Client) Set(ctx context.Context, name string, properties map[string]any) error {
	return c.Update(ctx, name, func(Pool) (map[string]any, error) { return properties, nil })
}

// Update is Set with properties that depend on the pool. Each try reads it again
// and asks decide, which returns nil to leave the pool alone. A PUT replaces the
// pool, so the rest is sent back as it was read, under its ETag.
func (c Client) Update(ctx context.Context, name string, decide func(Pool) (map[string]any, error)) error {
	return c.RetryBusy(ctx, func() error {
		var raw json.RawMessage
		if err := c.Azure.Read(ctx, c.Path(name), &raw); err != nil {
			return fmt.Errorf("read pool %s: %w", name, err)
		}
		var body map[string]any
		var model armcontainerservice.AgentPool
		if err := errors.Join(json.Unmarshal(raw, &body), json.Unmarshal(raw, &model)); err != nil {
			return fmt.Errorf("read pool %s: %w", name, err)
		}
		current, ok := body["properties"].(map[string]any)
		if !ok {
			return fmt.Errorf("pool %s has no properties", name)
		}
		properties, err := decide(c.convert(&model))
		if err != nil || properties == nil {
			return err
		}
		var options []azure.Option
		if etag := azure.ETag(body); etag != "" {
			options = append(options, azure.IfMatch(etag))
		}
		maps.Copy(current, properties)
		switch _, err := c.Azure.Do(ctx, http.MethodPut, c.Path(name), body, options...); {
		case azure.Status(err) == http.StatusPreconditionFailed:
			return fmt.Errorf("update pool %s: %w: %w", name, errOutdated, err)
		case err != nil:
			return fmt.Errorf("update pool %s: %w", name, err)
		}
		return nil
	})
}
