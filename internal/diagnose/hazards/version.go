package hazards

import (
	"fmt"
	"regexp"
	"strconv"
)

// Regression names the releases to move to from one that attaches disks from a stale list.
type Regression struct {
	LastGood string
	// Fixed is the first later release without the bug. The 1.13 line never got one.
	Fixed string
}

var patchVersion = regexp.MustCompile(`^v?([0-9]+)\.([0-9]+)\.([0-9]+)($|[-+])`)

// Affected reports whether a Kubernetes release has the scale set disk
// regression of kubernetes/kubernetes#85158. It takes forms like v1.14.8-azs.
func Affected(version string) (Regression, bool) {
	m := patchVersion.FindStringSubmatch(version)
	if m == nil || m[1] != "1" {
		return Regression{}, false
	}
	patch, err := strconv.Atoi(m[3])
	line, ok := affectedLines[m[2]]
	if err != nil || !ok || patch < line.first || patch > line.last {
		return Regression{}, false
	}
	return Regression{LastGood: fmt.Sprintf("1.%s.%d", m[2], line.first-1), Fixed: line.fixed}, true
}

var minorVersion = regexp.MustCompile(`^v?([0-9]+)\.([0-9]+)$`)

// VersionDecides reports whether the version is precise enough for Affected. It is
// false for text that is not a version, and for a version such as 1.15, where the
// answer depends on the missing patch number.
func VersionDecides(version string) bool {
	if m := minorVersion.FindStringSubmatch(version); m != nil {
		_, open := affectedLines[m[2]]
		return m[1] != "1" || !open
	}
	return patchVersion.MatchString(version)
}

var affectedLines = map[string]struct {
	first, last int
	fixed       string
}{
	"13": {12, 12, "1.14.10"},
	"14": {8, 9, "1.14.10"},
	"15": {5, 6, "1.15.7"},
	"16": {2, 3, "1.16.4"},
}
