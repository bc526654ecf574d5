// Package capi installs the real Cluster API in a cluster: its CRDs and webhook
// configurations there, and its controller as a process on this machine.
package capi

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/relapse/relapse/internal/cleanup/scratch"
	"github.com/relapse/relapse/internal/component/once"
	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/reports"
)

const (
	// Name names the component and the controller.
	Name = "cluster-api"
	// DefaultVersion is the release for a scenario that names none.
	DefaultVersion = "v1.13.6"
)

//go:embed stubs.yaml
var stubs []byte

// Release is a build of Cluster API and its manifests.
type Release struct {
	programs.ClusterAPI
	crds, webhooks []*unstructured.Unstructured
}

// Component describes the release in a report.
func (r *Release) Component() reports.Component {
	return reports.Component{Name: Name, Version: r.Version, Real: true}
}

// Releases gets each release of a run once.
type Releases struct {
	Store programs.Store

	known  once.Map[choice, *Release]
	mu     sync.Mutex
	builds []*scratch.Dir
}

type choice struct{ version, source string }

// For returns the release that an arm's params choose: the checkout in
// capiSource if there is one, else capiVersion.
func (rs *Releases) For(ctx context.Context, params map[string]string) (*Release, error) {
	chosen := choice{source: params["capiSource"]}
	if chosen.source == "" {
		chosen.version = cmp.Or(params["capiVersion"], DefaultVersion)
	}
	return rs.known.Do(ctx, chosen, func() (*Release, error) {
		built, err := rs.build(ctx, chosen)
		if err != nil {
			return nil, err
		}
		return load(built)
	})
}

func (rs *Releases) build(ctx context.Context, chosen choice) (programs.ClusterAPI, error) {
	if chosen.source == "" {
		return rs.Store.ClusterAPI(ctx, chosen.version)
	}
	dir, err := scratch.New()
	if err != nil {
		return programs.ClusterAPI{}, err
	}
	rs.mu.Lock()
	rs.builds = append(rs.builds, dir)
	rs.mu.Unlock()
	return rs.Store.ClusterAPIFrom(ctx, chosen.source, dir.Path)
}

// Close removes what was built from checkouts.
func (rs *Releases) Close() (err error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, dir := range rs.builds {
		err = errors.Join(err, dir.Remove())
	}
	rs.builds = nil
	return err
}

func load(built programs.ClusterAPI) (r *Release, err error) {
	r = &Release{ClusterAPI: built}
	if r.crds, err = decode(stubs); err != nil {
		return nil, err
	}
	bases := filepath.Join(built.Config, "crd", "bases")
	files, err := os.ReadDir(bases)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".yaml" {
			continue
		}
		crds, err := decodeFile(filepath.Join(bases, file.Name()))
		if err != nil {
			return nil, err
		}
		for _, crd := range crds {
			dropDescriptions(crd.Object["spec"])
		}
		r.crds = append(r.crds, crds...)
	}
	r.webhooks, err = decodeFile(filepath.Join(built.Config, "webhook", "manifests.yaml"))
	return r, err
}

func decodeFile(path string) ([]*unstructured.Unstructured, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	objects, err := decode(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return objects, nil
}

func decode(text []byte) (objects []*unstructured.Unstructured, err error) {
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text))
	for {
		object := &unstructured.Unstructured{}
		switch err := decoder.Decode(&object.Object); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, err
		case len(object.Object) > 0:
			objects = append(objects, object)
		}
	}
}

// dropDescriptions takes the prose out of a schema. It is two thirds of the
// bytes, which the API server would parse, store and serve in every arm.
func dropDescriptions(schema any) {
	switch schema := schema.(type) {
	case map[string]any:
		if _, prose := schema["description"].(string); prose {
			delete(schema, "description")
		}
		for _, inner := range schema {
			dropDescriptions(inner)
		}
	case []any:
		for _, inner := range schema {
			dropDescriptions(inner)
		}
	}
}
