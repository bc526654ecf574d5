package apifaults

import (
	"strings"
	"testing"

	"github.com/relapse/relapse/internal/testenv/steptest"
)

func TestAFaultThatKubernetesCouldNotCauseIsRefused(t *testing.T) {
	for fields, want := range map[string]string{
		"kind: holdwatch":                             "holdWatch",
		"kind: fail, verb: post":                      "verb",
		"kind: fail, status: 404":                     "something false",
		"kind: fail, status: 200":                     "from 400 to 599",
		"kind: fail, resource: Job":                   "lower case",
		"kind: crash, verb: get":                      "only writes",
		"kind: delay, status: 500":                    "only kind: fail",
		"kind: outage, resource: pods":                "whole API server",
		"kind: holdWatch":                             `with "resource"`,
		"kind: holdWatch, resource: jobs/status":      "no subresource",
		"kind: loseReply, when: 'object.metadata.(('": "CEL does not compile",
	} {
		if _, err := steptest.Parse(Kinds(), "injectAPIFault: {client: a, "+fields+"}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want ...%s...", fields, err, want)
		}
	}
}
