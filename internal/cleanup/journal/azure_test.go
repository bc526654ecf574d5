package journal

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/testenv/azuretest"
	"github.com/relapse/relapse/internal/text/nested"
)

// subscription is a scope on the emulator. Only our writes are journalled.
type subscription struct {
	*testing.T
	cloud *azure.Client
	scope *Scope
	notes lines
}

func (s *subscription) table(name string) string {
	return s.cloud.GroupID(s.cloud.ResourceGroup) + "/providers/Microsoft.Network/routeTables/" + name
}

func (s *subscription) try(c *azure.Client, method, id, body string) error {
	_, err := c.Do(s.Context(), method, id, yamlObject(s, body))
	return err
}

func (s *subscription) we(method, id, body string) {
	s.Helper()
	must(s, s.try(s.scope.Azure(), method, id, body))
}

func (s *subscription) they(method, id, body string) {
	s.Helper()
	must(s, s.try(s.cloud, method, id, body))
}

func (s *subscription) read(id string) object {
	resource, _, err := s.scope.readResource(s.Context(), &change{Path: id})
	must(s, err)
	return resource
}

type policyFunc func(*policy.Request) (*http.Response, error)

func (f policyFunc) Do(req *policy.Request) (*http.Response, error) { return f(req) }

const (
	inRegion = "{location: uksouth}"
	aRoute   = "{properties: {addressPrefix: 10.0.0.0/8, nextHopType: None}}"
)

func TestOnTheEmulator(t *testing.T) {
	cloud := azuretest.Start(t, 1).Client
	for name, test := range map[string]func(*subscription){
		"only what carries our tag is deleted":   onlyOursIsDeleted,
		"a disk of theirs is not deleted":        theirDiskStays,
		"a write during the undo stays":          writeDuringUndoStays,
		"a refused retry may have landed":        refusedRetry,
		"a disposable cluster covers its groups": disposableGroups,
		"the sweep spares a live run":            sweepSparesTheLiving,
	} {
		t.Run(name, func(t *testing.T) {
			s := &subscription{T: t, cloud: cloud}
			s.scope = start(t).Scope(Site{Azure: cloud, Note: s.notes.add})
			test(s)
		})
	}
}

func onlyOursIsDeleted(s *subscription) {
	rewritten, taken := s.table("rewritten"), s.table("taken")
	s.we("PUT", rewritten, inRegion)
	s.we("PUT", rewritten, "{location: uksouth, tags: {others: only}}")
	s.we("PUT", taken, inRegion)
	s.they("PUT", taken, inRegion)
	must(s, s.scope.Undo(s.Context()))
	if s.read(rewritten) != nil || s.read(taken) == nil || !strings.Contains(s.notes.String(), "left "+taken) {
		s.Errorf("ours is %v and theirs %v; the notes are:\n%s", s.read(rewritten), s.read(taken), &s.notes)
	}
}

func theirDiskStays(s *subscription) {
	disk, err := s.cloud.CreateDisk(s.Context(), "theirs", 1, nil)
	must(s, err)
	if err := s.try(s.scope.Azure(), "DELETE", disk, "{}"); err == nil || !strings.Contains(err.Error(), "could not be brought back") || s.read(disk) == nil {
		s.Errorf("got %v", err)
	}
}

func writeDuringUndoStays(s *subscription) {
	table := s.table("raced")
	s.they("PUT", table, "{location: uksouth, tags: {tier: gold}}")
	s.we("PATCH", table, "{tags: {tier: silver}}")
	raced := false
	s.scope.site.Azure = s.cloud.With(policyFunc(func(req *policy.Request) (*http.Response, error) {
		if req.Raw().Method == http.MethodPut && !raced {
			raced = true
			s.they("PUT", table+"/routes/theirs", aRoute)
		}
		return req.Next()
	}))
	must(s, s.scope.Undo(s.Context()))
	if tagOf(s.read(table), "tier") != "gold" || s.read(table+"/routes/theirs") == nil {
		s.Errorf("got %v", s.read(table))
	}
}

// refusedRetry has the first try land and lose its answer, so that the second meets it.
func refusedRetry(s *subscription) {
	table := s.table("retried")
	s.they("PUT", table, inRegion)
	statuses := []int{http.StatusBadGateway, http.StatusConflict}
	flaky := s.scope.Azure()
	flaky.Options.PerRetryPolicies = []policy.Policy{policyFunc(func(req *policy.Request) (*http.Response, error) {
		resp, err := req.Next()
		if err == nil {
			resp.StatusCode, statuses = statuses[0], statuses[1:]
		}
		return resp, err
	})}
	if err := s.try(flaky, "PUT", table+"/routes/ours", aRoute); azure.Status(err) != http.StatusConflict || s.read(table+"/routes/ours") == nil {
		s.Fatalf("the route must be made and refused: %v", err)
	}
	must(s, s.scope.Undo(s.Context()))
	if s.read(table+"/routes/ours") != nil {
		s.Error("the route is still there")
	}
}

func disposableGroups(s *subscription) {
	s.scope.site.Disposable = true
	inside, outside := s.table("inside"), s.cloud.GroupID("outside")
	s.we("PUT", inside, inRegion)
	s.we("PUT", outside, inRegion)
	must(s, s.scope.Abandon(s.Context()))
	if s.read(inside) == nil || s.read(outside) != nil {
		s.Errorf("inside is %v, and outside %v", s.read(inside), s.read(outside))
	}
}

func sweepSparesTheLiving(s *subscription) {
	table := s.table("overdue")
	s.we("PUT", table, inRegion)
	swept := func() bool {
		found, err := FindExpired(s.Context(), s.cloud, time.Now().Add(2*DefaultLifetime))
		must(s, err)
		return slices.Contains(found.All(), table)
	}
	if swept() {
		s.Error("it is swept from under a live run")
	}
	if die(s.T, s.scope.j); !swept() {
		s.Error("it is not swept once the run has died")
	}
}

func TestCleanGivesItsTokenToOneEndpoint(t *testing.T) {
	r := reach{Cleaner: Cleaner{Azure: azure.Settings{Endpoint: "https://127.0.0.1:1/", Token: "token"}}}
	for endpoint, want := range map[string]string{"https://127.0.0.1:1": "token", "https://127.0.0.1:2": ""} {
		if got := r.settings(azurePlace{Endpoint: endpoint}).Token; got != want {
			t.Errorf("%s gets %q, want %q", endpoint, got, want)
		}
	}
}

func TestAnUndoDoesNotRepeatTheImageOfAMachine(t *testing.T) {
	cloud := azuretest.Start(t, 1)
	_, err := cloud.Control.SetProvider(t.Context(), emulatorapi.Provider{ImageReference: emulatorapi.Forbid})
	must(t, err)
	disk, err := cloud.CreateDisk(t.Context(), "theirs", 1, nil)
	must(t, err)
	s := &subscription{T: t, cloud: cloud.Client}
	s.scope = start(t).Scope(Site{Azure: cloud.Client, Note: s.notes.add})
	instance := cloud.Instances[0].Path()
	set := path.Dir(path.Dir(instance))
	s.we(http.MethodPut, instance, `{properties: {storageProfile: {dataDisks: [{lun: 0, createOption: Attach, managedDisk: {id: "`+disk+`"}}]}}}`)
	s.we(http.MethodPatch, set, "{properties: {overprovision: true}}")
	must(t, s.scope.Undo(t.Context()))
	if holder, over := s.read(disk)["managedBy"], nested.Get(s.read(set), "properties", "overprovision"); holder != nil || over != false {
		t.Errorf("the disk is held by %v, and overprovision is %v", holder, over)
	}
}
