package programs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	clusterAPIModule = "sigs.k8s.io/cluster-api"
	clusterAPIName   = "cluster-api"
	webhookManifests = "config/webhook/manifests.yaml"
)

// ClusterAPI is a build of Cluster API's core controller.
type ClusterAPI struct {
	Program string
	// Config is the config folder of its source, with the CRDs and webhooks.
	Config  string
	Version string
}

// ClusterAPI returns a release from the cache, building it if need be.
func (s Store) ClusterAPI(ctx context.Context, version string) (ClusterAPI, error) {
	tag := "v" + strings.TrimPrefix(version, "v")
	if !release.MatchString(tag) {
		return ClusterAPI{}, fmt.Errorf("capiVersion %q is not a Cluster API release; give all three numbers, as in v1.8.4", version)
	}
	dir, err := s.entry(ctx, "cluster-api-"+tag, []string{clusterAPIName, webhookManifests}, func(out, work string) error {
		b := build{store: s, what: "Cluster API " + tag, work: work}
		source, err := b.require(ctx, clusterAPIModule, tag, tag)
		if err != nil {
			return err
		}
		core, err := coreOf(source)
		if err != nil {
			return err
		}
		if err := os.CopyFS(filepath.Join(out, "config"), os.DirFS(filepath.Join(source, core, "config"))); err != nil {
			return err
		}
		return b.compile(ctx, work, filepath.Join(out, clusterAPIName), "", filepath.Join(clusterAPIModule, core))
	})
	return ClusterAPI{Program: filepath.Join(dir, clusterAPIName), Config: filepath.Join(dir, "config"), Version: tag}, err
}

// ClusterAPIFrom builds a checkout into the folder out. Nothing is cached, as the
// checkout may change; its version is a digest of the program.
func (s Store) ClusterAPIFrom(ctx context.Context, checkout, out string) (ClusterAPI, error) {
	checkout, err := filepath.Abs(checkout)
	if err != nil {
		return ClusterAPI{}, err
	}
	core, err := coreOf(checkout)
	if err != nil {
		return ClusterAPI{}, fmt.Errorf("capiSource: %w", err)
	}
	program := filepath.Join(out, clusterAPIName)
	b := build{store: s, what: "Cluster API from " + checkout, work: out}
	if err := b.compile(ctx, filepath.Join(checkout, core), program, "", "."); err != nil {
		return ClusterAPI{}, err
	}
	built, err := os.ReadFile(program)
	if err != nil {
		return ClusterAPI{}, err
	}
	digest := sha256.Sum256(built)
	return ClusterAPI{Program: program, Config: filepath.Join(checkout, core, "config"), Version: fmt.Sprintf("source-%x", digest[:6])}, nil
}

// coreOf finds the core controller in a source tree. It moved in v1.14.
func coreOf(source string) (string, error) {
	for _, core := range []string{".", "core"} {
		if holds(filepath.Join(source, core), []string{"main.go", webhookManifests}) == nil {
			return core, nil
		}
	}
	return "", fmt.Errorf("%s is not a checkout of Cluster API: it has no main.go beside %s", source, webhookManifests)
}
