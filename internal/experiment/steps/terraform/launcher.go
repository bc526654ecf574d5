package terraform

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/relapse/relapse/internal/azure/azurerm"
)

// The settings are in a script, and not in the environment of each call, since
// the destroy may be run by a later `relapse clean`. The script holds no credential.

// forget unsets the variables whose names match a pattern of the shell.
const forget = `for name in $(env | sed -n 's/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p'); do case $name in %s) unset "$name";; esac; done` + "\n"

func (c *config) launcher() string { return filepath.Join(c.root, "tofu.sh") }

func (c *config) writeLauncher() error {
	var script strings.Builder
	// Each of these could lead OpenTofu to another state.
	fmt.Fprintf(&script, forget, "TF_WORKSPACE|TF_CLOUD_*|TF_CLI_ARGS*|KUBE_*")
	script.WriteString(`export KUBE_CONFIG_PATH="$KUBECONFIG"` + "\n")
	export(&script, "TF_DATA_DIR="+filepath.Join(c.root, "data"), "TF_IN_AUTOMATION=1", "TF_INPUT=0", "CHECKPOINT_DISABLE=1")
	export(&script, c.variables()...)
	if c.azure.Simulated {
		c.leadToEmulator(&script)
	} else {
		c.leadToAzure(&script)
	}
	// With -chdir, OpenTofu would not see the providers in the module's terraform.d.
	fmt.Fprintf(&script, "cd %s && exec %s \"$@\"\n", shellescape.Quote(c.module), shellescape.Quote(c.tofu))
	return os.WriteFile(c.launcher(), []byte(script.String()), 0o600)
}

// leadToEmulator takes away the user's own credentials, and the way to any other
// host. Only init, which may download providers, keeps that.
func (c *config) leadToEmulator(script *strings.Builder) {
	fmt.Fprintf(script, forget, "ARM_*|AZURE_*")
	export(script, azurerm.Env(c.azure.Endpoint(), c.azure.Subscription)...)
	fmt.Fprintf(script, "export %s=\"$RELAPSE_ARM_TOKEN\"\n", azurerm.SecretVariable)
	script.WriteString("if [ \"$1\" != init ]; then\n" + `export SSL_CERT_FILE="$RELAPSE_ARM_CA"` + "\n")
	export(script, append(c.egress.Env(), "HOME="+c.root)...)
	script.WriteString("fi\n")
}

// leadToAzure leaves the sign-in to the provider, and holds it to the run's subscription.
func (c *config) leadToAzure(script *strings.Builder) {
	environment := "public"
	if endpoint := c.azure.Endpoint(); strings.Contains(endpoint, "usgov") {
		environment = "usgovernment"
	} else if strings.Contains(endpoint, "china") {
		environment = "china"
	}
	fmt.Fprintf(script, forget, "ARM_METADATA_HOSTNAME")
	export(script, "ARM_SUBSCRIPTION_ID="+c.azure.Subscription, "ARM_ENVIRONMENT="+environment)
}

// variables tells a module that declares them where the arm is.
func (c *config) variables() []string {
	encoded, _ := json.Marshal(c.tags) // strings always encode
	return []string{
		"TF_VAR_relapse_cluster_id=" + c.azure.ClusterID(),
		"TF_VAR_relapse_resource_group=" + c.azure.ResourceGroup,
		"TF_VAR_relapse_node_resource_group=" + c.azure.NodeResourceGroup,
		"TF_VAR_relapse_location=" + c.azure.Region,
		"TF_VAR_relapse_namespace=" + c.arm.NamespaceName(),
		// OpenTofu reads this value as an expression, where these would start a template.
		"TF_VAR_relapse_tags=" + strings.NewReplacer("${", "$${", "%{", "%%{").Replace(string(encoded)),
	}
}

func export(script *strings.Builder, variables ...string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(script, "export %s=%s\n", name, shellescape.Quote(value))
	}
}
