package component

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/cleanup/scratch"
	"github.com/relapse/relapse/internal/cleanup/teardown"
	"github.com/relapse/relapse/internal/component/once"
	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/kube/manifests"
)

// Builder gets the programs and manifests of a run's components, each once.
// Its zero value is ready for use.
type Builder struct {
	Store programs.Store

	versions once.Map[string, string]
	programs once.Map[string, Program]
	shipped  once.Map[string, shipped]
	catalog  once.Map[struct{}, string]
	down     teardown.Stack
}

// Program is what a component runs.
type Program struct {
	// Path is empty for a command.
	Path    string
	Version string
	// Missing is why a component that has a fallback has no program.
	Missing error
}

// shipped is the objects that a module or a checkout holds, by install path.
type shipped map[string][]*unstructured.Unstructured

// Close removes what was built from checkouts.
func (b *Builder) Close() error { return b.down.Run(context.Background()) }

// Program builds a component's program, unless the cache or this run has it.
func (b *Builder) Program(ctx context.Context, s *Spec) (Program, error) {
	if len(s.Command) > 0 {
		return Program{Version: s.Version}, nil
	}
	if err := s.unlisted(); err != nil {
		return Program{Version: s.Version, Missing: err}, nil
	}
	built, err := b.programs.Do(ctx, s.origin(), func() (Program, error) {
		built, err := b.build(ctx, s)
		if _, unavailable := errors.AsType[programs.Unavailable](err); unavailable && s.Fallback != "" {
			return Program{Version: s.Version, Missing: err}, nil
		}
		return built, err
	})
	// Beside a module, the version is the module's, and says nothing of a checkout.
	if s.Module == "" && s.Version != "" {
		built.Version = s.Version
	}
	return built, s.wrap(err)
}

// origin is the same for specs that share a program.
func (s *Spec) origin() string {
	if s.fromModule() {
		return fmt.Sprintf("%q %q %q %q %q", s.Module, s.Version, s.main(), s.build(), s.Fallback)
	}
	return fmt.Sprintf("%q %q", s.Source, s.main())
}

func (b *Builder) build(ctx context.Context, s *Spec) (built Program, err error) {
	if s.fromModule() {
		release, err := b.release(ctx, s)
		if err != nil {
			return built, err
		}
		built.Version = release.Version
		built.Path, err = b.Store.Program(ctx, release)
		return built, err
	}
	dir, err := b.tempDir()
	if err != nil {
		return built, err
	}
	built.Path, built.Version, err = b.Store.Checkout(ctx, s.Source, s.main(), dir)
	return built, err
}

func (b *Builder) tempDir() (string, error) {
	dir, err := scratch.New()
	if err != nil {
		return "", err
	}
	b.down.Add(func(context.Context) error { return dir.Remove() })
	return dir.Path, nil
}

// home returns the scenario's folder on disk.
func (b *Builder) home(ctx context.Context, s *Spec) (string, error) {
	if s.Home.Catalog == nil {
		return filepath.Abs(s.Home.Dir)
	}
	root, err := b.catalog.Do(ctx, struct{}{}, func() (string, error) {
		dir, err := b.tempDir()
		if err != nil {
			return "", err
		}
		root := filepath.Join(dir, "catalog")
		return root, os.CopyFS(root, s.Home.Catalog)
	})
	return filepath.Join(root, s.Home.Dir), err
}

func (b *Builder) release(ctx context.Context, s *Spec) (programs.Release, error) {
	version, err := b.versions.Do(ctx, s.Module+"@"+s.Version, func() (string, error) { return b.Store.Resolve(ctx, s.Module, s.Version) })
	return s.release(version), err
}

// Manifests returns the objects that a component brings, for the caller to
// change. It may download a module, but builds nothing.
func (b *Builder) Manifests(ctx context.Context, s *Spec) (Manifests, error) {
	objects, err := b.objects(ctx, s)
	return sortOut(objects), s.wrap(err)
}

func (b *Builder) objects(ctx context.Context, s *Spec) (objects []*unstructured.Unstructured, err error) {
	var theirs shipped
	if len(s.Command) == 0 && len(s.Install) > 0 {
		if theirs, err = b.shipped.Do(ctx, fmt.Sprintf("%s %q", s.origin(), s.Install), func() (shipped, error) { return b.readShipped(ctx, s) }); err != nil {
			return nil, err
		}
	}
	for _, path := range s.Install {
		found, ok := theirs[path]
		if !ok {
			if found, err = b.readOwn(ctx, s, path); err != nil {
				return nil, err
			}
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("install: %s holds no object", path)
		}
		for _, object := range found {
			objects = append(objects, object.DeepCopy())
		}
	}
	inline, err := manifests.Objects(s.Objects)
	return append(objects, inline...), err
}

func (b *Builder) readShipped(ctx context.Context, s *Spec) (found shipped, err error) {
	if !s.fromModule() {
		root, err := s.main().Root(s.Source, s.Source)
		if err != nil {
			return nil, err
		}
		return readTree(filepath.Join(s.Source, root), s.Install)
	}
	release, err := b.release(ctx, s)
	if err != nil {
		return nil, err
	}
	// Kustomize takes seconds over large CRDs, so its output is cached too.
	data, err := b.Store.Derive(ctx, release, append([]string{"manifests"}, s.Install...), func(root string) ([]byte, error) {
		found, err := readTree(root, s.Install)
		if err != nil {
			return nil, err
		}
		return json.Marshal(found)
	})
	if err != nil {
		return nil, err
	}
	return found, json.Unmarshal(data, &found)
}

// readTree reads those of paths that a source tree has.
func readTree(root string, paths []string) (shipped, error) {
	found := shipped{}
	for _, path := range paths {
		if _, err := os.Stat(filepath.Join(root, path)); err != nil || !filepath.IsLocal(path) {
			continue
		}
		objects, err := manifests.Read(filepath.Join(root, path), nil)
		if err != nil {
			return nil, fmt.Errorf("install: %w", err)
		}
		found[path] = objects
		for _, object := range objects {
			if isCRD(object) {
				dropDescriptions(object.Object["spec"])
			}
		}
	}
	return found, nil
}

// readOwn reads manifests from the scenario's folder, where they may use its params.
func (b *Builder) readOwn(ctx context.Context, s *Spec, path string) ([]*unstructured.Unstructured, error) {
	full := path
	if !filepath.IsAbs(path) {
		home, err := b.home(ctx, s)
		if err != nil {
			return nil, err
		}
		full = filepath.Join(home, path)
	}
	if _, err := os.Stat(full); err != nil {
		places := "the scenario's folder"
		if s.fromModule() {
			places = s.Module + " " + s.Version + " or in " + places
		} else if s.Source != "" {
			places = s.Source + " or in " + places
		}
		return nil, fmt.Errorf("install: there is no %s in %s", path, places)
	}
	objects, err := manifests.Read(full, s.Home.Expand)
	if err != nil {
		return nil, fmt.Errorf("install: %w", err)
	}
	return objects, nil
}
