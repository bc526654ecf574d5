package fakes_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources/v3"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
)

const emptyDisk = `{"location": "uksouth", "properties": {"creationData": {"createOption": "Empty"}, "diskSizeGB": 4}}`

func diskID(name string) string { return group + "/providers/Microsoft.Compute/disks/" + name }

func TestAServicePrincipalSignsInWithTheToken(t *testing.T) {
	t.Setenv("AZURE_REGIONAL_AUTHORITY_NAME", "")
	t.Setenv("MSAL_FORCE_REGION", "")
	r := newRig(t, fakes.Options{})
	for secret, accepted := range map[string]bool{r.Token(): true, "wrong": false} {
		credential := must(azidentity.NewClientSecretCredential("tenant", "client", secret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: r.ClientOptions().ClientOptions, DisableInstanceDiscovery: true}))
		token, err := credential.GetToken(t.Context(), policy.TokenRequestOptions{Scopes: []string{r.Endpoint() + "/.default"}})
		status := r.send("GET", subscription, "", "Authorization", "Bearer "+token.Token).status
		equal(t, fmt.Sprint("signed in, with error ", err), status == 200, accepted)
	}
}

func TestBadRequestsAreRefusedAndReported(t *testing.T) {
	var mu sync.Mutex
	var last fakes.Request
	r := newRig(t, fakes.Options{OnRequest: func(request fakes.Request) { mu.Lock(); last = request; mu.Unlock() }})
	r.ok("PUT", group, `{"location": "UK South"}`)
	r.fails("AuthenticationFailed", "GET", group, "", "Authorization", "")
	r.fails("InvalidAuthenticationToken", "GET", emulatorapi.FaultsPath, "", "Authorization", "Bearer wrong")
	for _, c := range []struct{ code, method, url, body string }{
		{"MissingApiVersionParameter", "GET", group + "?", ""},
		{"InvalidApiVersionParameter", "GET", group + "?api-version=latest", ""},
		{"", "GET", subscription + "/RESOURCEGROUPS/RG?api-version=2031-01-01-preview", ""},
		{"InvalidResourceGroupLocation", "PUT", group, `{"location": "eastus"}`},
		{"LocationRequired", "PUT", diskID("a"), `{}`},
		{"InvalidRequestContent", "PUT", diskID("a"), `{"location": `},
		{"InvalidRequestContent", "PUT", diskID("a"), `{"location": "uksouth", "properties": {"diskSizeGB": "4"}}`},
		{"NotImplemented", "PUT", group + "/providers/Microsoft.Storage/storageAccounts/a", `{"location": "uksouth"}`},
		{"NotImplemented", "GET", subscription + "/resourcegroups?api-version=2021-04-01&$filter=substringof('r',name)", ""},
		{"InvalidRequestContent", "POST", emulatorapi.FaultsPath, `{"kind": "fail", "regoin": "uksouth"}`},
		{"InvalidRequestContent", "POST", emulatorapi.FaultsPath, `{"kind": "fail", "probability": 50}`},
		{"InvalidRequestContent", "PATCH", emulatorapi.ProviderPath, `{"subnets": "keep"}`},
		{"", "DELETE", diskID("a"), ""},
	} {
		r.fails(c.code, c.method, c.url, c.body)
	}
	mu.Lock()
	defer mu.Unlock()
	equal(t, "last request", last, fakes.Request{Method: "DELETE", Path: diskID("a"), Operation: "Microsoft.Compute/disks/delete", Status: 204})
}

func TestPagesSurviveDeletionsBetweenThem(t *testing.T) {
	r := newRig(t, fakes.Options{PageSize: 2})
	for i := range 8 {
		r.ok("PUT", fmt.Sprint(group, i), fmt.Sprintf(`{"location": "uksouth", "tags": {"Odd": "%t"}}`, i%2 == 1))
	}
	groups := must(armresources.NewResourceGroupsClient(r.Subscription(), r.Credential(), r.ClientOptions()))
	pager := groups.NewListPager(&armresources.ResourceGroupsClientListOptions{Filter: to.Ptr("tagName eq 'odd' and tagValue eq 'true'")})
	var pages [][]string
	for pager.More() {
		var names []string
		for _, g := range must(pager.NextPage(t.Context())).Value {
			names = append(names, *g.Name)
			must(finish(groups.BeginDelete(t.Context(), *g.Name, nil)))
		}
		pages = append(pages, names)
	}
	equal(t, "pages", pages, [][]string{{"rg1", "rg3"}, {"rg5", "rg7"}})
}

func TestTagsAndUnknownPropertiesAreKept(t *testing.T) {
	r := newRig(t, fakes.Options{})
	r.ok("PUT", group, `{"location": "uksouth"}`)
	r.ok("PUT", diskID("Data"), emptyDisk)
	r.ok("PATCH", diskID("data"), `{"tags": {"a": "1"}, "properties": {"novel": {"depth": 9007199254740993}}}`)
	r.ok("PATCH", diskID("data")+"/providers/Microsoft.Resources/tags/default", `{"operation": "Merge", "properties": {"tags": {"b": "2"}}}`)
	equal(t, "unknown property", asJSON(r.get(diskID("DATA")).Get("properties.novel")), `{"depth":9007199254740993}`)
	all := r.get(subscription + "/resources").Objects("value")
	equal(t, "names", texts(all, "name"), []string{"Data"})
	equal(t, "tags", all[0].TextMap("tags"), map[string]string{"a": "1", "b": "2"})
}

func TestFaultsKeepToTheirScopeAndCount(t *testing.T) {
	r := newRig(t, fakes.Options{})
	r.ok("PUT", group, `{"location": "uksouth"}`)
	r.fault(emulatorapi.Fault{Kind: emulatorapi.Fail, Region: "swedencentral", Status: 409, Code: "QuotaExceeded"})
	r.fails("QuotaExceeded", "PUT", group+"2", `{"location": "swedencentral"}`)
	r.fails("ResourceGroupNotFound", "GET", group+"2", "")

	r.fault(emulatorapi.Fault{Kind: emulatorapi.Throttle, Operation: "*/resourceGroups/read", Count: 1, Duration: emulatorapi.Duration(7 * time.Second)})
	answer := r.send("GET", group, "")
	equal(t, "throttled", fmt.Sprint(answer.status, " ", answer.header.Get("Retry-After")), "429 7")
	r.get(group)

	r.fault(emulatorapi.Fault{Kind: emulatorapi.FailOperation, Resource: "*/disks/bad", Code: "AllocationFailed"})
	r.fails("AllocationFailed", "PUT", diskID("bad"), emptyDisk)
	r.ok("PUT", diskID("good"), emptyDisk)

	id := r.fault(emulatorapi.Fault{Kind: emulatorapi.Throttle, Operation: "microsoft.compute/disks/read", Count: 2, Duration: emulatorapi.Duration(time.Millisecond)})
	disk := must(r.compute.NewDisksClient().Get(t.Context(), "rg", "bad", nil)) // the SDK retries
	equal(t, "state", *disk.Properties.ProvisioningState, "Failed")
	equal(t, "hits", must(r.control.Fault(t.Context(), id)).Hits, 2)
}

func TestAHangLastsUntilItIsRemovedAndADelayItsLength(t *testing.T) {
	r := newRig(t, fakes.Options{})
	r.ok("PUT", group, `{"location": "uksouth"}`)
	id := r.fault(emulatorapi.Fault{Kind: emulatorapi.Hang})
	answered := make(chan int)
	go func() { answered <- r.send("GET", group, "").status }()
	for must(r.control.Fault(t.Context(), id)).Hits == 0 {
		time.Sleep(time.Millisecond)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	equal(t, "a hung call", code(r.compute.NewDisksClient().Get(ctx, "rg", "a", nil)), context.DeadlineExceeded.Error())
	must(r.control.RemoveFault(t.Context(), id))
	equal(t, "status once released", <-answered, http.StatusOK)

	r.fault(emulatorapi.Fault{Kind: emulatorapi.Delay, Duration: emulatorapi.Duration(100 * time.Millisecond)})
	start := time.Now()
	r.get(group)
	equal(t, "waited", time.Since(start) >= 100*time.Millisecond, true)
}

func TestASeedRepeatsWhateverElseIsAsked(t *testing.T) {
	pattern := func(seed int64, noise int) (statuses []int) {
		r := newRig(t, fakes.Options{Seed: seed})
		for range noise {
			r.fault(emulatorapi.Fault{Kind: emulatorapi.Fail, Operation: "*/disks/*", Probability: to.Ptr(0.5)})
		}
		r.fault(emulatorapi.Fault{Kind: emulatorapi.Fail, Probability: to.Ptr(0.5)})
		for range 40 {
			for range noise {
				r.send("GET", diskID("a"), "")
			}
			statuses = append(statuses, r.send("PUT", group, `{"location": "uksouth"}`).status)
		}
		return statuses
	}
	equal(t, "with other requests", pattern(7, 2), pattern(7, 0))
	equal(t, "another seed is the same", asJSON(pattern(8, 0)) == asJSON(pattern(7, 0)), false)
}
