package azure

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/relapse/relapse/internal/text/nested"
)

// Types lists the resource types that List knows. Each also goes by the last
// part of its name.
func Types() []string {
	return []string{
		"Microsoft.ContainerService/managedClusters",
		"Microsoft.ContainerService/managedClusters/agentPools",
		"Microsoft.Compute/virtualMachineScaleSets",
		"Microsoft.Compute/virtualMachineScaleSets/virtualMachines",
		"Microsoft.Compute/disks",
		"Microsoft.Network/virtualNetworks",
		"Microsoft.Network/virtualNetworks/subnets",
		"Microsoft.Network/networkInterfaces",
		"Microsoft.Network/routeTables",
		"Microsoft.Network/routeTables/routes",
		"Microsoft.Network/networkSecurityGroups",
		"Microsoft.Network/networkSecurityGroups/securityRules",
	}
}

// KnownType fails unless List knows typ, a full or a short name in any case.
func KnownType(typ string) error {
	_, err := FullType(typ)
	return err
}

// FullType returns the name that Types has for typ.
func FullType(typ string) (string, error) {
	var short []string
	for _, full := range Types() {
		if strings.EqualFold(typ, full) || strings.EqualFold(typ, path.Base(full)) {
			return full, nil
		}
		short = append(short, path.Base(full))
	}
	return "", fmt.Errorf("relapse cannot list the Azure type %q; it lists only %s", typ, strings.Join(short, ", "))
}

// List returns the cluster's resources of one type, as ARM shapes them: the
// cluster, its pools, or what lies in its node resource group. The list is
// whole, or there is an error.
func (c *Client) List(ctx context.Context, typ string) ([]map[string]any, error) {
	full, err := FullType(typ)
	if err != nil {
		return nil, err
	}
	if c.Cluster == "" {
		return nil, errors.New("no managed cluster is named; give --resource-group and --cluster")
	}
	parts := strings.Split(full, "/")
	switch {
	case parts[len(parts)-1] == "managedClusters":
		cluster, err := c.Do(ctx, http.MethodGet, c.ClusterID(), nil)
		if IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return []map[string]any{cluster}, nil
	case parts[1] == "managedClusters":
		return c.ListPath(ctx, c.ClusterID()+"/"+parts[2])
	case len(parts) == 2:
		return c.ListPath(ctx, c.GroupID(c.NodeResourceGroup)+"/providers/"+full)
	}
	parents, err := c.List(ctx, path.Dir(full))
	if err != nil {
		return nil, err
	}
	var all []map[string]any
	for _, parent := range parents {
		if parts[0] == "Microsoft.Network" {
			// These come inside their parent, which makes them one snapshot.
			all = append(all, nested.Objects(parent, "properties", parts[2])...)
			continue
		}
		children, err := c.ListPath(ctx, nested.Text(parent, "id")+"/"+parts[2])
		if err != nil && !IsNotFound(err) {
			return nil, err
		}
		all = append(all, children...)
	}
	return all, nil
}

// ListPath returns every page of the collection at path.
func (c *Client) ListPath(ctx context.Context, path string) ([]map[string]any, error) {
	return listAs[map[string]any](ctx, c, path)
}

func listAs[T any](ctx context.Context, c *Client, path string) ([]T, error) {
	var all []T
	for seen := map[string]bool{}; !seen[path]; {
		seen[path] = true
		var page struct {
			Value    []T
			NextLink string
		}
		if err := c.Read(ctx, path, &page); err != nil {
			return nil, err
		}
		all = append(all, page.Value...)
		if page.NextLink == "" {
			return all, nil
		}
		// Azure spells out the default port in some links.
		rest, ours := strings.CutPrefix(page.NextLink, c.Endpoint())
		if rest = strings.TrimPrefix(rest, ":443"); !ours || !strings.HasPrefix(rest, "/") {
			return nil, fmt.Errorf("the next page of %s is not at %s", path, c.Endpoint())
		}
		path = rest
	}
	return nil, fmt.Errorf("the pages of %s go round in a circle", path)
}
