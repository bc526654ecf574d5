package emulator

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// Where the full version is, beside the one that was asked for, which may lack the patch.
const (
	clusterVersion = "properties.currentKubernetesVersion"
	poolVersion    = "properties.currentOrchestratorVersion"
)

var versionForm = regexp.MustCompile(`^1\.[1-9]\d{0,2}(\.(0|[1-9]\d{0,2}))?$`)

// fullVersion completes "1.30" from the first of known that is a 1.30, and else to 1.30.0.
func fullVersion(asked string, known ...string) (string, error) {
	if !versionForm.MatchString(asked) {
		return "", invalidParameter("kubernetesVersion", "'%s' is not a Kubernetes version such as 1.34 or 1.34.3.", asked)
	}
	if strings.Count(asked, ".") == 2 {
		return asked, nil
	}
	for _, candidate := range known {
		if strings.HasPrefix(candidate, asked+".") {
			return candidate, nil
		}
	}
	return asked + ".0", nil
}

func minorOf(full string) string { return full[:strings.LastIndex(full, ".")] }

func newer(a, b string) bool {
	x, errX := version.ParseGeneric(a)
	y, errY := version.ParseGeneric(b)
	return errX == nil && errY == nil && x.GreaterThan(y)
}

func (s *Server) settleVersion(c *call) error {
	region, old := c.body.Text("location"), c.body.Text(clusterVersion)
	standard, offered := s.defaultVersion(region), s.quirks.offeredVersions(region)
	asked := cmp.Or(c.body.Text("properties.kubernetesVersion"), old, minorOf(standard))
	full, err := fullVersion(asked, slices.Concat([]string{old, standard}, offered)...)
	if err != nil {
		return err
	}
	if full != old && len(offered) > 0 && !slices.Contains(offered, full) {
		return badRequest("K8sVersionNotSupported", "Version %s is not supported in location '%s'. These are: %s.", asked, region, strings.Join(offered, ", "))
	}
	if newer(old, full) {
		return badRequest("OperationNotAllowed", "Downgrading Kubernetes from %s to %s is not allowed.", old, full)
	}
	c.body.Set("properties.kubernetesVersion", asked)
	c.body.Set(clusterVersion, full)
	return nil
}
