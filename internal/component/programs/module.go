package programs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/relapse/relapse/internal/cleanup/scratch"
)

// Release is a program in a version of a Go module.
type Release struct {
	Module string
	// Version is what Resolve returns.
	Version string
	Main
}

func (r Release) String() string { return r.Module + " " + r.Version }

// entryName is readable, and differs for whatever details differ.
func (r Release) entryName(details ...string) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", r.Module, r.Package, r.Roots, details))
	return fmt.Sprintf("%s-%s-%x", path.Base(r.Module), r.Version, digest[:6])
}

// Resolve returns the exact version that a user's stands for. Only a query,
// such as a branch, a commit or latest, needs the network.
func (s Store) Resolve(ctx context.Context, module, version string) (string, error) {
	if tag := "v" + strings.TrimPrefix(version, "v"); semver.Canonical(tag) == strings.TrimSuffix(tag, "+incompatible") {
		return tag, nil
	}
	work, err := scratch.New()
	if err != nil {
		return "", err
	}
	defer work.Remove() //nolint:errcheck // the next sweep tries again
	got, err := build{store: s, what: module + " " + version, work: work.Path}.download(ctx, module, version)
	return got.Version, err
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
		// Some repositories tag all their modules together. In the others, the
		// version that go.mod requires has to do.
		err = b.dependOn(ctx, r.Module, got, func(sibling string) string {
			tagged, _ := b.download(ctx, sibling, r.Version)
			if tagged.Dir == "" {
				return ""
			}
			return r.Version
		})
		if err != nil {
			return err
		}
		return b.compile(ctx, work, filepath.Join(out, name), "", path.Join(r.Module, root, r.Package))
	})
	return filepath.Join(dir, name), err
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
	if got, err = b.download(ctx, r.Module, r.Version); err == nil {
		root, err = r.Root(got.Dir, r.String())
	}
	return got, root, err
}
