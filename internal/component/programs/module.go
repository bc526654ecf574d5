package programs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/relapse/relapse/internal/cleanup/scratch"
)

// Release is a program in a version of a Go module.
type Release struct {
	Module string
	// Version is what Resolve returns.
	Version string
	Main
	// Build is zero for a release that is built as it was published.
	Build Build
}

// Build makes a version out of another release of the module, by swapping
// modules in it. Versions with one base share all that is not swapped, so they
// differ in nothing else, and only the first is slow to build.
type Build struct {
	// Base is the release of the module that gives the source and the dependencies.
	Base string `json:"base"`
	// Siblings is the version of the modules that its go.mod takes from folders of
	// its own repository. The default is base.
	Siblings string `json:"siblings,omitempty"`
	// Replace gives modules other versions than they have in base.
	Replace map[string]string `json:"replace,omitempty"`
}

// Validate wants exact versions, since the cache would keep what a branch once was.
func (b *Build) Validate() error {
	for _, version := range slices.Concat([]string{b.Base, cmp.Or(b.Siblings, b.Base)}, slices.Collect(maps.Values(b.Replace))) {
		if !exact(version) {
			return fmt.Errorf("%q is not an exact version of a Go module, such as v1.16.2", version)
		}
	}
	for path := range b.Replace {
		if err := module.CheckPath(path); err != nil {
			return err
		}
	}
	return nil
}

func exact(tag string) bool {
	return tag != "" && semver.Canonical(tag) == strings.TrimSuffix(tag, "+incompatible")
}

// Unavailable says that a release cannot be had here, as opposed to being had
// and failing to build.
type Unavailable struct{ Cause error }

func (u Unavailable) Error() string { return u.Cause.Error() }

func (u Unavailable) Unwrap() error { return u.Cause }

func (r Release) String() string { return r.Module + " " + r.Version }

// entryName is readable, and differs for whatever details differ.
func (r Release) entryName(details ...string) string {
	if r.Build.Base != "" {
		details = append(details, fmt.Sprint(r.Build))
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", r.Module, r.Package, r.Roots, details))
	return fmt.Sprintf("%s-%s-%x", path.Base(r.Module), r.Version, digest[:6])
}

// Resolve returns the exact version that a user's stands for. Only a query,
// such as a branch, a commit or latest, needs the network.
func (s Store) Resolve(ctx context.Context, path, version string) (string, error) {
	if tag := "v" + strings.TrimPrefix(version, "v"); exact(tag) {
		return tag, nil
	}
	_, version, err := s.Source(ctx, path, version)
	return version, err
}

// Program returns a release's program from the cache, building it if need be.
func (s Store) Program(ctx context.Context, r Release) (string, error) {
	name := r.programName(r.Module)
	dir, err := s.entry(ctx, r.entryName(), []string{name}, func(out, work string) error {
		b := build{store: s, what: r.String(), work: work}
		s.say("downloading the source of %s", r)
		got, root, err := b.source(ctx, r)
		if err != nil {
			return err
		}
		for path, version := range r.Build.Replace {
			if _, err := b.download(ctx, path, version); err != nil {
				return err
			}
		}
		err = b.dependOn(ctx, r.Module, got, r.Build.Replace, func(sibling string) string {
			if r.Build.Siblings != "" {
				return r.Build.Siblings
			}
			// Some repositories tag all their modules together. In the others, the
			// version that go.mod requires has to do.
			tagged, _ := b.download(ctx, sibling, got.Version)
			if tagged.Dir == "" {
				return ""
			}
			return got.Version
		})
		if err != nil {
			return err
		}
		return b.compile(ctx, work, filepath.Join(out, name), "", path.Join(r.Module, root, r.Package))
	})
	return filepath.Join(dir, name), err
}

// Source returns the folder of a module's files in Go's own cache, and its exact version.
func (s Store) Source(ctx context.Context, path, version string) (dir, exactVersion string, err error) {
	work, err := scratch.New()
	if err != nil {
		return "", "", err
	}
	defer work.Remove() //nolint:errcheck // the next sweep tries again
	got, err := build{store: s, what: path + " " + version, work: work.Path}.download(ctx, path, version)
	return got.Dir, got.Version, err
}

// Derive returns what read makes of a release's source, and caches it under key.
// read is given the folder where the release's paths start.
func (s Store) Derive(ctx context.Context, r Release, key []string, read func(root string) ([]byte, error)) ([]byte, error) {
	const name = "derived"
	dir, err := s.entry(ctx, r.entryName(append([]string{name}, key...)...), []string{name}, func(out, work string) error {
		s.say("reading the source of %s", r)
		got, root, err := build{store: s, what: r.String(), work: work}.source(ctx, r)
		if err != nil {
			return err
		}
		data, err := read(filepath.Join(got.Dir, root))
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(out, name), data, 0o644)
	})
	if err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, name))
}

func (b build) source(ctx context.Context, r Release) (got download, root string, err error) {
	if got, err = b.download(ctx, r.Module, cmp.Or(r.Build.Base, r.Version)); err == nil {
		root, err = r.Root(got.Dir, r.String())
	}
	return got, root, err
}
