package survey

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/diagnose/inventory"
	"github.com/relapse/relapse/internal/testenv/azuretest"
)

func TestAzureIsOnlyReadAndARefusalIsAGap(t *testing.T) {
	cloud := azuretest.Start(t, 3)
	must[emulatorapi.Fault](t)(cloud.Control.AddFault(t.Context(), emulatorapi.Fault{
		Kind: emulatorapi.Fail, Operation: "*/disks/read", Status: http.StatusForbidden, Code: "AuthorizationFailed",
	}))
	az := cloud.Observed(func(method, path string, _ int) {
		if method != http.MethodGet {
			t.Errorf("%s %s", method, path)
		}
	})
	dir := t.TempDir()
	if err := Dump(t.Context(), nil, az, func(name string) (io.WriteCloser, error) { return os.Create(filepath.Join(dir, name)) }); err != nil {
		t.Fatal(err)
	}
	var inv inventory.Inventory
	if faults := inv.Load(t.Context(), []string{dir}, nil); len(faults) > 0 {
		t.Fatal(faults)
	}
	if len(inv.Clusters) != 1 || len(inv.Pools) == 0 || len(inv.Networks) != 1 || len(inv.Instances) != 3 || inv.Instances[2].NodeName != cloud.Nodes[2] {
		t.Errorf("the dump holds %+v", inv)
	}
	if len(inv.Gaps) != 1 || inv.Gaps[0].Kind != inventory.Disks || inv.Gaps[0].Supply != AzureRole {
		t.Errorf("gaps: %+v", inv.Gaps)
	}
}

// onePlainVM answers the list of plain VMs, which the emulator does not have.
type onePlainVM struct{}

func (onePlainVM) Do(r *policy.Request) (*http.Response, error) {
	if !strings.HasSuffix(r.Raw().URL.Path, "/providers/Microsoft.Compute/virtualMachines") {
		return r.Next()
	}
	const list = `{"value": [{"name": "aks-burst-x1", "type": "Microsoft.Compute/virtualMachines", "properties": {"storageProfile": {"dataDisks": []}}}]}`
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(list)), Request: r.Raw()}, nil
}

func TestPlainVMsAreReadBesideInstances(t *testing.T) {
	var inv inventory.Inventory
	s := &surveyor{emit: func(_ string, document []byte) error { return inv.Add("", document) }}
	if err := s.run(t.Context(), nil, azuretest.Start(t, 1).With(onePlainVM{})); err != nil {
		t.Fatal(err)
	}
	if len(inv.Instances) != 2 || inv.Instances[1].PlainVM != "aks-burst-x1" {
		t.Errorf("read %+v, gaps %+v", inv.Instances, inv.Gaps)
	}
}
