package attacher

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"testing"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/testenv/azuretest"
)

// bench is a provider, and an instance that holds the disks a and b but not c.
type bench struct {
	*testing.T
	cloud    *azuretest.Cloud
	provider *provider
}

func newBench(t *testing.T, version string) bench {
	b := bench{T: t, cloud: azuretest.Start(t, 1)}
	var err error
	b.provider, err = newProvider(b.cloud.Client, Options{Version: version, Logf: t.Logf})
	b.must(err)
	for _, name := range []string{"a", "b", "c"} {
		_, err := b.cloud.CreateDisk(t.Context(), name, 1, nil)
		b.must(err)
	}
	b.must(b.set("a", true, nil))
	b.must(b.set("b", true, nil))
	return b
}

func (b bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b bench) set(disk string, attached bool, queued func()) error {
	return b.provider.set(b.Context(), b.cloud.Instances[0], b.cloud.DiskPath(disk), attached, queued)
}

// overlap starts the detach of b while another operation is under way.
func (b bench) overlap(disk string, attached bool) {
	slow, err := b.cloud.Control.AddFault(b.Context(), emulatorapi.Fault{Kind: emulatorapi.SlowOperation, Operation: "*/virtualMachines/write"})
	b.must(err)
	first := make(chan error, 1)
	go func() { first <- b.set(disk, attached, nil) }()
	for slow.Hits == 0 && len(first) == 0 {
		slow, err = b.cloud.Control.Fault(b.Context(), slow.ID)
		b.must(err)
	}
	second := b.set("b", false, func() {
		_, err := b.cloud.Control.RemoveFault(b.Context(), slow.ID)
		b.must(err)
	})
	b.must(errors.Join(<-first, second))
}

func (b bench) want(disks string) {
	b.Helper()
	vm, err := b.cloud.ReadInstance(b.Context(), b.cloud.Instances[0])
	b.must(err)
	var names []string
	for _, d := range azure.DataDisks(vm) {
		names = append(names, path.Base(azure.DiskID(d)))
	}
	if slices.Sort(names); fmt.Sprint(names) != disks {
		b.Errorf("the instance holds %v, want %s", names, disks)
	}
}

func TestOverlappingDetachesLeakInAffectedVersionsOnly(t *testing.T) {
	for leaked, versions := range map[string][]string{
		"[a]": {"1.13.12", "1.14.8", "1.14.9", "1.15.5", "1.15.6", "1.16.2", "v1.16.3"},
		"[]":  {"1.13.11", "1.14.7", "1.14.10", "1.15.4", "1.15.7", "1.16.1", "1.16.4", "1.17.0", ""},
	} {
		for _, version := range versions {
			t.Run(version, func(t *testing.T) {
				t.Parallel()
				b := newBench(t, version)
				b.overlap("a", false)
				b.want(leaked)
			})
		}
	}
}

func TestAffectedVersionLeaksNothingWithoutTheRace(t *testing.T) {
	b := newBench(t, "1.16.2")
	b.must(b.set("a", false, nil))
	b.must(b.set("b", false, nil))
	b.want("[]")
}

func TestTheSameRaceDropsADiskJustAttached(t *testing.T) {
	for version, disks := range map[string]string{"1.16.2": "[a]", "1.16.1": "[a c]"} {
		b := newBench(t, version)
		b.overlap("c", true)
		b.want(disks)
	}
}

func TestAVersionMustDecide(t *testing.T) {
	for _, version := range []string{"1.16", "latest"} {
		if CheckVersion(version) == nil {
			t.Errorf("%q passed for a release", version)
		}
	}
}
