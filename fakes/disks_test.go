package fakes_test

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
)

// withDisks returns the ids of two instances that take four disks each, and makes the disks a to e.
func withDisks(t *testing.T) (r *rig, first, second string) {
	r = withCluster(t, fakes.Options{})
	r.putPool("work", `"count": 2, "vmSize": "Standard_D2s_v3"`)
	for _, name := range strings.Split("abcde", "") {
		r.ok("PUT", diskID(name), emptyDisk)
	}
	_, set := r.scaleSet("work")
	return r, set + "/virtualMachines/0", set + "/virtualMachines/1"
}

// holding is the body of an instance with those disks, each a name and a LUN such as "a0".
func holding(disks ...string) string {
	for i, disk := range disks {
		disks[i] = fmt.Sprintf(`{"lun": %s, "createOption": "Attach", "managedDisk": {"id": %q}}`, disk[1:], diskID(disk[:1]))
	}
	return `{"properties": {"storageProfile": {"dataDisks": [` + strings.Join(disks, ",") + `]}}}`
}

func (r *rig) attached(instance string) []string {
	return texts(r.get(instance).Objects("properties.storageProfile.dataDisks"), "name")
}

func TestAttachingAndDetaching(t *testing.T) {
	r, first, second := withDisks(t)
	set, _ := r.scaleSet("work")
	stale := r.get(first).Text("etag")
	r.ok("PUT", first, holding("a0", "b1"))
	disk := r.get(diskID("a"))
	equal(t, "holder", disk.Text("managedBy"), strings.TrimSuffix(first, "0")+set+"_0")
	equal(t, "state", disk.Text("properties.diskState"), "Attached")

	r.fails("PreconditionFailed", "PUT", first, holding(), "If-Match", stale)
	r.fails("ConflictingUserInput", "PUT", second, holding("a0"))
	r.fails("InvalidParameter", "PUT", second, holding("c0", "d0"))
	r.fails("InvalidParameter", "PUT", second, holding("c64"))
	r.fails("NotFound", "PUT", second, holding("z0"))
	r.fails("OperationNotAllowed", "PUT", first, holding("a0", "b1", "c2", "d3", "e4"))
	r.fails("OperationNotAllowed", "DELETE", diskID("a"), "")
	r.ok("PUT", first, `{"tags": {"a": "b"}}`)
	equal(t, "after refusals and a PUT without disks", r.attached(first), []string{"a", "b"})

	vms := r.compute.NewVirtualMachineScaleSetVMsClient()
	vm := must(vms.Get(t.Context(), nodeGroup, set, "0", nil)).VirtualMachineScaleSetVM
	vm.Properties.StorageProfile.DataDisks[0].ToBeDetached = to.Ptr(true)
	must(finish(vms.BeginUpdate(t.Context(), nodeGroup, set, "0", vm, &armcompute.VirtualMachineScaleSetVMsClientBeginUpdateOptions{IfMatch: vm.Etag})))
	equal(t, "held after toBeDetached", r.get(diskID("a")).Has("managedBy"), false)
	result := must(finish(vms.BeginAttachDetachDataDisks(t.Context(), nodeGroup, set, "0", armcompute.AttachDetachDataDisksRequest{
		DataDisksToAttach: []*armcompute.DataDisksToAttach{{DiskID: to.Ptr(diskID("c"))}},
		DataDisksToDetach: []*armcompute.DataDisksToDetach{{DiskID: to.Ptr(diskID("b"))}},
	}, nil)))
	equal(t, "result", len(result.DataDisks), 1)
	equal(t, "disks", r.attached(first), []string{"c"})

	r.ok("DELETE", first, "")
	r.ok("DELETE", diskID("c"), "")
}

func TestASlowUpdateShowsTheOldDisks(t *testing.T) {
	r, first, second := withDisks(t)
	r.ok("PUT", first, holding("a0"))
	slow := r.fault(emulatorapi.Fault{Kind: emulatorapi.SlowOperation, Count: 1})
	swap := r.send("PUT", first, holding("b0"))
	equal(t, "meanwhile", r.attached(first), []string{"a"})
	equal(t, "state", r.get(first).Text("properties.provisioningState"), "Updating")
	equal(t, "arriving disk", r.get(diskID("b")).Text("properties.diskState"), "Unattached")
	r.fails("Conflict", "PUT", first, holding())
	r.fails("AttachDiskWhileBeingDetached", "PUT", second, holding("a0"))
	r.fails("ConflictingUserInput", "PUT", second, holding("b0"))
	must(r.control.RemoveFault(t.Context(), slow))
	equal(t, "outcome", r.outcome(swap), "")
	equal(t, "afterwards", r.attached(first), []string{"b"})

	r.fault(emulatorapi.Fault{Kind: emulatorapi.FailOperation, Count: 1})
	r.fails("InternalServerError", "PUT", first, holding("c0"))
	equal(t, "after a failure", r.attached(first), []string{"b"})
	r.ok("PUT", second, holding("a0", "c1"))
}

func TestASharedDiskOnAScaleSetThatStandsAlone(t *testing.T) {
	r := newRig(t, fakes.Options{})
	set := group + "/providers/Microsoft.Compute/virtualMachineScaleSets/own"
	r.ok("PUT", group, `{"location": "uksouth"}`)
	r.ok("PUT", set, `{"location": "uksouth", "sku": {"name": "Standard_D2s_v3", "capacity": 3}, "properties": {"virtualMachineProfile": {}}}`)
	r.ok("PUT", set, `{"tags": {"a": "b"}}`)
	equal(t, "capacity after a PUT without it", r.get(set).Int("sku.capacity"), 3)
	r.ok("PUT", diskID("a"), strings.Replace(emptyDisk, `"diskSizeGB"`, `"maxShares": 2, "diskSizeGB"`, 1))
	r.ok("PUT", set+"/virtualMachines/0", holding("a0"))
	r.ok("PUT", set+"/virtualMachines/1", holding("a0"))
	r.fails("ConflictingUserInput", "PUT", set+"/virtualMachines/2", holding("a0"))
	r.ok("POST", set+"/deallocate", `{"instanceIds": ["0", "1"]}`)
	disk := r.get(subscription + "/providers/Microsoft.Compute/disks").Objects("value")[0]
	equal(t, "holders", len(disk.Texts("managedByExtended")), 2)
	equal(t, "state", disk.Text("properties.diskState"), "Reserved")
}

func TestAForcedDetachOvertakesARunningUpdate(t *testing.T) {
	r, first, _ := withDisks(t)
	r.ok("PUT", first, holding("a0", "b1"))
	detach := func(option string) string {
		return fmt.Sprintf(`{"dataDisksToDetach": [{"diskId": %q%s}]}`, diskID("a"), option)
	}
	r.fault(emulatorapi.Fault{Kind: emulatorapi.SlowOperation, Count: 1})
	stuck := r.send("POST", first+"/attachDetachDataDisks", detach(""))
	r.fails("Conflict", "POST", first+"/attachDetachDataDisks", detach(""))
	r.ok("POST", first+"/attachDetachDataDisks", detach(`, "detachOption": "ForceDetach"`))
	equal(t, "the first detach", r.outcome(stuck), "OperationPreempted")
	equal(t, "disks", r.attached(first), []string{"b"})
}

func TestWhatTheCloudProviderOf2019Needs(t *testing.T) {
	r, first, _ := withDisks(t)
	machines := r.get(nodeGroupID + "/providers/Microsoft.Compute/virtualMachines")
	equal(t, "machines outside scale sets", asJSON(machines), `{"value":[]}`)
	for agent, want := range map[string]string{"Go/go1.12 go-autorest/v13.0.0": "1", "AZURECLI/2.45.0": ""} {
		answer := r.send("PUT", first, holding("a0"), "User-Agent", agent)
		equal(t, "Retry-After for "+agent, answer.header.Get("Retry-After"), want)
		equal(t, "outcome", r.outcome(answer), "")
	}
	token := r.send("POST", "/adfs/oauth2/token", "grant_type=client_credentials&client_id=any&client_secret="+url.QueryEscape(r.Token()),
		"Content-Type", "application/x-www-form-urlencoded")
	if expires, _ := strconv.ParseInt(token.Text("expires_on"), 10, 64); time.Until(time.Unix(expires, 0)) < time.Hour {
		t.Errorf("expires_on is %q", token.Text("expires_on"))
	}
}
