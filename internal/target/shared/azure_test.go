package shared

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/target/world"
)

func TestCommandsReachTheSameAzureFromAnyFolder(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for want, config := range map[string]world.Config{
		"RELAPSE_CLOUD=AzureChinaCloud":                  {Cloud: "AzureChinaCloud"},
		"RELAPSE_ARM_CA=" + filepath.Join(dir, "ca.pem"): {ARMEndpoint: "https://127.0.0.1:1", ARMCA: "ca.pem"},
		"RELAPSE_ARM_CA=":                                {ARMEndpoint: "https://127.0.0.1:1"},
	} {
		if env, err := azureEnv(config, &azure.Client{Options: &arm.ClientOptions{}}); err != nil || !slices.Contains(env, want) {
			t.Errorf("want %s in %q: %v", want, env, err)
		}
	}
}
