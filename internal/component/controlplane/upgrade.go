package controlplane

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/relapse/relapse/internal/component/programs"
)

// noWatchCache lets a watch resume where the old API server left it. A new
// server's cache begins at the present, and would answer 410, so that every check
// that must see each write would be blind. etcd still has the history.
const noWatchCache = "--watch-cache=false"

// Upgrade replaces one of the plane's programs with the one in the folder bin,
// over the same etcd and on the same port, and returns once it is at work. The
// requests of Kube wait while the API server is away.
func (p *Plane) Upgrade(ctx context.Context, name, bin string) error {
	program, err := p.Programs.Find(name)
	if err != nil {
		return err
	}
	program.EditCommand(func(command []string) []string {
		command[0] = filepath.Join(bin, name)
		if name == programs.APIServer && !slices.Contains(command, noWatchCache) {
			command = append(command, noWatchCache)
		}
		return command
	})
	if name == programs.APIServer {
		if err := p.requests.Acquire(ctx, allRequests); err != nil {
			return err
		}
		defer p.requests.Release(allRequests)
	}
	program.Stop()
	return program.Start(ctx)
}

const allRequests = math.MaxInt64

// pausable sends requests while it can share the semaphore. An upgrade takes all
// of it, and so neither cuts off an answer nor lets a request meet a closed port.
type pausable struct {
	next     http.RoundTripper
	requests *semaphore.Weighted
}

func (t pausable) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.requests.Acquire(request.Context(), 1); err != nil {
		return nil, err
	}
	defer t.requests.Release(1)
	response, err := t.next.RoundTrip(request)
	query := request.URL.Query()
	if streams := query.Has("watch") || query.Has("follow"); err != nil || streams || response.StatusCode != http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	whole := *response
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return &whole, nil
}

func (t pausable) WrappedRoundTripper() http.RoundTripper { return t.next }

func featureGateFlags(gates map[string]bool) (flags []string) {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		pairs = append(pairs, fmt.Sprintf("%s=%t", name, gates[name]))
	}
	if len(pairs) == 0 {
		return nil
	}
	return []string{"--feature-gates=" + strings.Join(pairs, ",")}
}
