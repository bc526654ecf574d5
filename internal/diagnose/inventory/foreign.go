package inventory

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/text/textfile"
)

// foreignFormat is a format that is recognised but not read.
type foreignFormat struct {
	what, supply string
	extensions   []string
	content      *regexp.Regexp
}

var (
	bicep = foreignFormat{"Bicep source", "the ARM template that bicep build makes of it", []string{".bicep"},
		regexp.MustCompile(`(?m)^(resource \w+ '[\w./]+@|module \w+ '|param \w+ (string|int|bool|array|object)\b|targetScope *= *')`)}
	hcl = foreignFormat{"Terraform source (HCL)", "the output of " + supplyTerraform, []string{".tf", ".tfvars", ".tofu", ".hcl"},
		regexp.MustCompile(`(?m)^((resource|data) +"\w+" +"[\w-]+"|(module|provider|variable) +"[\w-]+"|terraform|locals) *\{`)}

	foreignFormats = []foreignFormat{
		{"a Bicep parameter file", "the parameter file that bicep build-params makes of it", []string{".bicepparam"}, regexp.MustCompile(`(?m)^using '`)},
		bicep, hcl,
		{"a saved Terraform plan", "the output of terraform show -json for this file", []string{".tfplan"}, regexp.MustCompile(`(?s)\APK\x03\x04.*tfplan`)},
		{"the log of terraform plan", "the output of " + supplyTerraform, nil,
			regexp.MustCompile(`(Terraform|OpenTofu) will perform the following actions|"@module": ?"(terraform|tofu)\.ui"|Plan: \d+ to add`)},
		{"the text of what-if", "the output of " + SupplyWhatIf, nil, regexp.MustCompile(`Resource and property changes are indicated|(?m)^Resource changes: `)},
		{"the text that kubectl prints for people", "the output of the same kubectl commands with -o json", nil,
			regexp.MustCompile(`(?m)^[\s>]*((NAMESPACE\s+)?NAME(\s+[A-Z][A-Z()/_-]+)+\s*$|(Client|Server) Version: )`)},
		{"a table that az prints", "the output of the same az command with -o json", nil, regexp.MustCompile(`(?m)^\w.*\n-{2,}( +-{2,})+\s*$`)},
	}

	// readableContent marks a file that is meant to be read as it is, whatever else it quotes.
	readableContent = regexp.MustCompile(`(?m)^apiVersion:|"(apiVersion|\$schema|format_version)"\s*:`)
	// judgedResource matches the source of a resource that a rule would judge.
	judgedResource = regexp.MustCompile(`(?i)Microsoft\.(Network/virtualNetworks|ContainerService/managedClusters)|resource +"azurerm_(virtual_network|subnet|kubernetes_cluster)`)
)

func (f foreignFormat) reason() string { return "it is " + f.what + ", which check does not read" }

func (f foreignFormat) hasExtensionOf(name string) bool {
	return slices.Contains(f.extensions, strings.ToLower(filepath.Ext(name)))
}

// identify names the format of a file from which nothing could be read.
func identify(name string, data []byte) (foreignFormat, bool) {
	head := data[:min(len(data), 64<<10)]
	if text, err := textfile.Decode(head); err == nil && !bytes.HasPrefix(head, []byte("PK")) {
		head = text
	}
	if readableContent.Match(head) && !bicep.hasExtensionOf(name) && !hcl.hasExtensionOf(name) {
		return foreignFormat{}, false
	}
	i := slices.IndexFunc(foreignFormats, func(f foreignFormat) bool { return f.content.Match(head) })
	if i < 0 && len(data) > 0 {
		i = slices.IndexFunc(foreignFormats, func(f foreignFormat) bool { return f.hasExtensionOf(name) })
	}
	if i < 0 {
		return foreignFormat{}, false
	}
	return foreignFormats[i], true
}

// noteSources lists, as not checked, the Bicep and Terraform source in folders that declares
// networks or clusters, unless the input also holds what is made of it.
func (l *loader) noteSources() {
	for _, path := range l.sources {
		format, made := hcl, l.sawTerraform
		if bicep.hasExtensionOf(path) {
			format, made = bicep, len(l.templates) > 0
		}
		if !made {
			l.AddGap(Gap{hazards.Source{File: path}, Manifests, format.reason(), format.supply})
		}
	}
}
