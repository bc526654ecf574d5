package hazards

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	diskID   = "/subscriptions/s/resourceGroups/MC_g_c_westus/providers/Microsoft.Compute/disks/pvc-0a1b2c3d-0000-4000-8000-000000000001"
	diskNode = "aks-a-12345678-vmss000000"
)

// orphaned is a disk that may be detached, with its id in another case on each side.
func orphaned() Storage {
	return Storage{
		Instances: []Instance{{NodeName: diskNode, ProvisioningState: "Succeeded", ETag: `"1"`, Disks: []DataDisk{{ID: diskID, CreateOption: "Attach"}}}},
		Disks:     []Disk{{ID: strings.ToUpper(diskID)}},
		Nodes:     []Node{{Name: diskNode, Unschedulable: true}},
		Volumes:   []Volume{{Name: "pv", DiskID: strings.ToLower(diskID), Claim: "app/data"}},
		// Its rightful place is elsewhere, and the pod that had it here has ended.
		Attachments: []Attachment{{Node: "elsewhere", Volume: "pv"}},
		Pods:        []Pod{{Node: "elsewhere", Claims: []string{"app/data"}}, {Node: diskNode, Finished: true, Claims: []string{"app/data"}}},
		Listed:      AllListed(),
	}
}

// obstacles are the changes that each forbid the detach, with the verdict that each alone leads to.
var obstacles = map[string]struct {
	change  func(*Storage)
	verdict DiskVerdict
}{
	"in volumesInUse":    {func(s *Storage) { s.Nodes[0].VolumesInUse = []string{"kubernetes.io/csi/disk.csi.azure.com^" + diskID} }, Accounted},
	"in volumesAttached": {func(s *Storage) { s.Nodes[0].VolumesAttached = []string{"kubernetes.io/azure-disk/" + diskID} }, Accounted},
	"live pod":           {func(s *Storage) { s.Pods[1].Finished = false }, Accounted},
	"inline disk":        {func(s *Storage) { s.Pods = append(s.Pods, Pod{Node: diskNode, DiskIDs: []string{diskID}}) }, Accounted},
	"attachment":         {func(s *Storage) { s.Attachments[0].Node = diskNode }, Accounted},
	"attachment by hash": {func(s *Storage) {
		name := fmt.Sprintf("csi-%x", sha256.Sum256([]byte(diskID+DiskDriver+diskNode)))
		s.Attachments = append(s.Attachments, Attachment{Name: name, Node: diskNode, Volume: "gone"})
	}, Accounted},
	"from the model":     {func(s *Storage) { s.Instances[0].Disks[0].CreateOption = "Empty" }, Accounted},
	"being detached":     {func(s *Storage) { s.Instances[0].Disks[0].ToBeDetached = true }, Accounted},
	"attached by hand":   {func(s *Storage) { s.Instances[0].Disks[0].ID = "/disks/etcd" }, Undecided},
	"instance updating":  {func(s *Storage) { s.Instances[0].ProvisioningState = "Updating" }, Undecided},
	"no attachment list": {func(s *Storage) { s.Listed.Attachments = false }, Undecided},
	"volume deleted":     {func(s *Storage) { s.Volumes[0].DiskID = "" }, Orphaned},
	"shared disk":        {func(s *Storage) { s.Disks[0].Shared = true }, Orphaned},
	"shared volume":      {func(s *Storage) { s.Volumes[0].Shared = true }, Orphaned},
	"disk not read":      {func(s *Storage) { s.Disks[0].ID = "other" }, Orphaned},
	"node not seen":      {func(s *Storage) { s.Nodes[0].Name = "other" }, Orphaned},
	"not cordoned":       {func(s *Storage) { s.Nodes[0].Unschedulable = false }, Orphaned},
	"no pod list":        {func(s *Storage) { s.Listed.Pods = false }, Orphaned},
	"no ETag":            {func(s *Storage) { s.Instances[0].ETag = "" }, Orphaned},
	"unknown attachment": {func(s *Storage) { s.Attachments = append(s.Attachments, Attachment{Node: diskNode, Volume: "gone"}) }, Orphaned},
}

func TestEachObstacleForbidsTheDetach(t *testing.T) {
	if err := JudgeDisks(orphaned())[0].MayDetach(); err != nil {
		t.Fatalf("with no obstacle: %v", err)
	}
	for name, o := range obstacles {
		s := orphaned()
		o.change(&s)
		if d := JudgeDisks(s)[0]; d.Verdict != o.verdict || d.MayDetach() == nil {
			t.Errorf("%s: verdict %d (%s), want %d; MayDetach says %v", name, d.Verdict, d.Why, o.verdict, d.MayDetach())
		}
	}
}

func TestNoObstacleCancelsAnother(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := orphaned()
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(obstacles))), 2, 5).Draw(t, "obstacles") {
			obstacles[name].change(&s)
		}
		if JudgeDisks(s)[0].MayDetach() == nil {
			t.Fatal("the disk may be detached")
		}
	})
}

func TestInTreeDisksNeedNoAttachments(t *testing.T) {
	s := orphaned()
	s.Volumes[0].InTree, s.Attachments, s.Listed = true, nil, Listed{}
	if len(OrphanDisks(s)) != 1 {
		t.Error("the Node's status did not settle it")
	}
	if s.Nodes[0].StatusUnknown = true; len(OrphanDisks(s)) != 0 {
		t.Error("a Node without its status settled it")
	}
}

func TestANamesakeInAnotherClusterAccountsForNothing(t *testing.T) {
	const instance = "aks-a-12345678-vmss/virtualMachines/0"
	for group, want := range map[string]DiskVerdict{"mc_g_c_westus": Accounted, "another": Orphaned} {
		s := orphaned()
		s.Instances[0].VM, _ = ParseVM(scaleSets + instance)
		s.Nodes[0].ProviderID = "azure://" + strings.Replace(scaleSets, "mc_g_c_westus", group, 1) + instance
		s.Nodes[0].VolumesInUse = []string{"kubernetes.io/azure-disk/" + diskID}
		if d := JudgeDisks(s)[0]; d.Verdict != want {
			t.Errorf("a node in %s: verdict %d (%s), want %d", group, d.Verdict, d.Why, want)
		}
	}
}
