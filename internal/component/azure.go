package component

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/text/yamlfile"
)

// AzureSpec is what a component adds to the Azure settings that relapse writes.
type AzureSpec struct {
	// Config is further keys of azure.json, such as disableAvailabilitySetNodes. Those
	// that choose the cloud or the identity are relapse's own.
	Config map[string]any `json:"config,omitempty"`
}

// Emulator is how a program reaches the arm's Azure emulator.
type Emulator struct {
	Endpoint, CAFile, Token                 string
	Subscription, NodeResourceGroup, Region string
}

// Validate refuses a key that could lead the program to another cloud.
func (a *AzureSpec) Validate() error {
	// With the first, the program asks that endpoint where to sign in. The rest choose an identity.
	reserved := []string{"resourceManagerEndpoint", "useFederatedWorkloadIdentityExtension", "aadFederatedTokenFile", "aadClientCertPath", "userAssignedIdentityID"}
	reserved = slices.AppendSeq(reserved, maps.Keys(Emulator{}.config()))
	for _, key := range slices.Sorted(maps.Keys(a.Config)) {
		// The programs read keys without regard to case.
		if slices.ContainsFunc(reserved, func(ours string) bool { return strings.EqualFold(ours, key) }) {
			return yamlfile.InField("config", yamlfile.InField(key, fmt.Errorf("%s cannot be set: relapse chooses the cloud and the identity itself", key)))
		}
	}
	return nil
}

// azureVariables lead to the settings, or override them.
func azureVariables() []string {
	return []string{
		"AZURE_CREDENTIAL_FILE", "AZURE_ENVIRONMENT_FILEPATH", "SSL_CERT_FILE", "SSL_CERT_DIR",
		"AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_FEDERATED_TOKEN_FILE", "AZURE_AUTHORITY_HOST",
	}
}

// config is azure.json. A program that finds it incomplete uses public Azure.
func (e Emulator) config() map[string]any {
	return map[string]any{
		// Only this cloud has its endpoints read from a file. The next key keeps
		// public Azure's API versions and code paths all the same.
		"cloud":                  "AzureStackCloud",
		"disableAzureStackCloud": true,
		"cloudConfigType":        "file",
		// For any other tenant the program asks Entra ID about the authority first.
		"tenantId":                    "adfs",
		"aadClientId":                 "relapse",
		"aadClientSecret":             e.Token,
		"subscriptionId":              e.Subscription,
		"resourceGroup":               e.NodeResourceGroup,
		"location":                    e.Region,
		"vmType":                      "vmss",
		"useInstanceMetadata":         false,
		"useManagedIdentityExtension": false,
	}
}

func (e Emulator) environment() map[string]any {
	endpoint := strings.TrimSuffix(e.Endpoint, "/") + "/"
	return map[string]any{
		"name": "AzureStackCloud", "resourceManagerEndpoint": endpoint, "activeDirectoryEndpoint": endpoint,
		"serviceManagementEndpoint": endpoint, "tokenAudience": endpoint,
	}
}

func (c *Instance) azureConfigFile() string { return filepath.Join(c.Program.Dir, "azure.json") }

// writeAzureSettings returns the variables that lead to the files it has written.
func (c *Instance) writeAzureSettings() ([]string, error) {
	emulator := c.site.Emulator
	if emulator == nil {
		return nil, errors.New("it has Azure settings, and this arm has no Azure emulator; add azure-emulator to the scenario's needs")
	}
	config := emulator.config()
	maps.Copy(config, c.spec.Azure.Config)
	environment := filepath.Join(c.Program.Dir, "azure-environment.json")
	// With the system's authorities out of the way, the program trusts no host but the emulator.
	noAuthorities := filepath.Join(c.Program.Dir, "no-authorities")
	return []string{
		"AZURE_CREDENTIAL_FILE=" + c.azureConfigFile(), "AZURE_ENVIRONMENT_FILEPATH=" + environment,
		"SSL_CERT_FILE=" + emulator.CAFile, "SSL_CERT_DIR=" + noAuthorities,
	}, errors.Join(writeJSON(c.azureConfigFile(), config), writeJSON(environment, emulator.environment()), os.MkdirAll(noAuthorities, 0o700))
}

func writeJSON(file string, content map[string]any) error {
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o600)
}
