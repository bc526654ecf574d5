package main

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/relapse/relapse/fakes"
)

func TestDoctorNamesWhatAzureWouldRefuse(t *testing.T) {
	t.Parallel()
	quota := func(name string, vcpus int) fakes.Provider {
		return fakes.Provider{VCPUQuota: map[string]int{name: vcpus}}
	}
	for name, c := range map[string]struct {
		quirks fakes.Provider
		fault  *fakes.Fault
		args   []string
		// ready is what doctor says where nothing stops the run, and stops what it and run say otherwise.
		ready, stops []string
	}{
		"nothing":      {ready: []string{"6 vCPUs for 3 × Standard_D2ds_v5", "Ready.\n"}},
		"a small one":  {quirks: newSubscription, args: []string{"--kubernetes-version", "1.36"}, ready: []string{"1.36 is offered", "10 are free"}},
		"another's":    {quirks: fakes.Provider{ClosedSizes: []string{"*"}, LimitedRegions: []string{"japaneast"}}, ready: []string{"Ready.\n"}},
		"no reading":   {quirks: fakes.Provider{DeniedActions: []string{"Microsoft.Compute/*"}}, ready: []string{"unchecked", "as far as is known"}},
		"the sign-in":  {fault: &expiredToken, stops: []string{"sign-in", "ExpiredAuthenticationToken", "az login"}},
		"a role":       {quirks: fakes.Provider{DeniedActions: []string{"*/resourceGroups/delete"}}, stops: []string{"resourceGroups/delete", "Contributor"}},
		"a provider":   {quirks: fakes.Provider{UnregisteredProviders: []string{"Microsoft.Network"}}, stops: []string{"az provider register", "Microsoft.Network"}},
		"a version":    {quirks: newSubscription, args: []string{"--kubernetes-version", "1.34.3"}, stops: []string{"1.34.3", "one of 1.35, 1.36"}},
		"a size":       {quirks: newSubscription, args: []string{"--vm-size", "Standard_D4s_v3"}, stops: []string{"Standard_D4s_v3 is closed", "Standard_D2ads_v5"}},
		"the region's": {quirks: quota("cores", 5), stops: []string{"6 vCPUs", "cores has 5 free", "another --region"}},
		"the family's": {quirks: quota("standardDDSv5Family", 0), stops: []string{"standardDDSv5Family has 0 free", "--vm-size"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var writes atomic.Int32
			azure, err := fakes.NewAzure(fakes.Options{OnRequest: func(r fakes.Request) {
				if r.Method != http.MethodGet {
					writes.Add(1)
				}
			}})
			e := &estate{T: t, dir: t.TempDir()}
			e.must(err)
			defer azure.Close(context.Background())
			_, err = azure.SetProvider(c.quirks)
			e.must(err)
			if c.fault != nil {
				_, err = azure.AddFault(*c.fault)
				e.must(err)
			}
			e.must(os.WriteFile(filepath.Join(e.dir, "ca.pem"), azure.CA(), 0o600))
			expect := func(code int, texts []string, verb ...string) {
				cmd := exec.CommandContext(t.Context(), "relapse", slices.Concat(verb, c.args,
					[]string{"nodes-pool-canary", "--target", "aks", "--region", "uksouth", "--subscription", azure.Subscription()})...)
				cmd.Dir = e.dir
				cmd.Env = []string{"HOME=" + e.dir, "RELAPSE_ARM_ENDPOINT=" + azure.Endpoint(), "RELAPSE_ARM_CA=ca.pem", "RELAPSE_ARM_TOKEN=" + azure.Token()}
				printed, _ := cmd.CombinedOutput()
				said := strings.Join(strings.Fields(string(printed)), " ") + "\n"
				if got := cmd.ProcessState.ExitCode(); got != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(said, text) }) {
					t.Errorf("%s: exit %d, want %d and %q:\n%s", verb[0], got, code, texts, printed)
				}
			}
			if c.stops == nil {
				expect(0, c.ready, "doctor")
			} else {
				expect(1, append(c.stops, "Not ready: 1 of"), "doctor")
			}
			if left, _ := os.ReadDir(e.dir); len(left) != 1 {
				t.Errorf("doctor has left files: %v", left)
			}
			if c.stops != nil {
				expect(4, c.stops, "run", "--yes")
			}
			if writes.Load() > 0 {
				t.Errorf("%d writes have reached Azure", writes.Load())
			}
		})
	}
}
