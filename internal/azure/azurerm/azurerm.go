// Package azurerm leads Terraform's azurerm provider to an emulator.
package azurerm

import "strings"

// The emulator accepts any tenant and service principal.
const (
	tenant   = "00000000-0000-0000-0000-000000000001"
	clientID = "00000000-0000-0000-0000-000000000002"
)

// SecretVariable must hold the emulator's token.
const SecretVariable = "ARM_CLIENT_SECRET"

// Env returns, as NAME=value, all that the provider needs but the secret and the
// certificate authority. It turns off each other way to sign in, since those would
// ask Entra ID or the instance metadata service.
func Env(endpoint, subscription string) []string {
	return []string{
		"ARM_METADATA_HOSTNAME=" + strings.TrimPrefix(endpoint, "https://"),
		"ARM_SUBSCRIPTION_ID=" + subscription,
		"ARM_TENANT_ID=" + tenant,
		"ARM_CLIENT_ID=" + clientID,
		"ARM_USE_CLI=false",
		"ARM_USE_MSI=false",
		"ARM_USE_OIDC=false",
		"ARM_USE_AKS_WORKLOAD_IDENTITY=false",
		"ARM_RESOURCE_PROVIDER_REGISTRATIONS=none",
		"ARM_PROVIDER_ENHANCED_VALIDATION=false",
		"CHECKPOINT_DISABLE=1",
	}
}
