package attacher

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"
)

// earlyEviction gives, for each minor version of Kubernetes 1, the first and
// last patch whose cloud provider has the bug of kubernetes/kubernetes#85158.
// relapse check has a table of its own, so that a slip in one shows against the other.
var earlyEviction = map[uint][2]uint{13: {12, 12}, 14: {8, 9}, 15: {5, 6}, 16: {2, 3}}

// CheckVersion fails unless release is empty or says which cloud provider to model.
func CheckVersion(release string) error {
	_, err := evictsEarly(release)
	return err
}

func evictsEarly(release string) (bool, error) {
	if release == "" {
		return false, nil
	}
	if v, err := version.ParseGeneric(release); err == nil {
		patches, listed := earlyEviction[v.Minor()]
		if v.Major() != 1 || !listed {
			return false, nil
		}
		if len(v.Components()) > 2 {
			return patches[0] <= v.Patch() && v.Patch() <= patches[1], nil
		}
	}
	return false, fmt.Errorf("%q is not a patch release of Kubernetes; write one such as 1.16.2", release)
}
