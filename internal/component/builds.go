package component

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/relapse/relapse/internal/component/programs"
)

func tag(version string) string { return "v" + strings.TrimPrefix(version, "v") }

// build returns the entry of Builds for the spec's version, which may be zero.
func (s *Spec) build() programs.Build {
	for version, build := range s.Builds {
		if tag(version) == tag(s.Version) {
			return build
		}
	}
	return programs.Build{}
}

func (s *Spec) release(version string) programs.Release {
	return programs.Release{Module: s.Module, Version: version, Main: s.main(), Build: s.build()}
}

// unlisted says why the spec's version is left to the fallback without a try, if it is.
func (s *Spec) unlisted() error {
	if s.Fallback == "" || !s.fromModule() || s.Version != "" && (len(s.Builds) == 0 || s.build().Base != "") {
		return nil
	}
	known := slices.SortedFunc(maps.Keys(s.Builds), func(a, b string) int { return semver.Compare(tag(a), tag(b)) })
	return fmt.Errorf("the versions that can be built are %s", strings.Join(known, ", "))
}
