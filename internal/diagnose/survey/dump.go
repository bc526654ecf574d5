package survey

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/kube"
)

// Dump writes what Collect reads as JSON files, such as nodes.json, on which relapse
// check gives the same result. Either client may be nil. It reads no Secret or
// ConfigMap, and drops the fields in which people put credentials.
func Dump(ctx context.Context, cluster *kube.Client, az *azure.Client, create func(name string) (io.WriteCloser, error)) error {
	d := &dumper{create: create}
	s := &surveyor{emit: d.write}
	if cluster != nil {
		// Still dump Azure's resources if the cluster is unreachable.
		if err := s.version(ctx, cluster); err != nil {
			s.missed("Node", err.Error(), "")
			cluster = nil
		}
	}
	return errors.Join(s.run(ctx, cluster, az), d.close())
}

// dumper writes a list's pages one after another into its file.
type dumper struct {
	create func(name string) (io.WriteCloser, error)
	name   string
	file   io.WriteCloser
}

func (d *dumper) write(name string, document []byte) error {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return err
	}
	if name != d.name {
		if err := d.close(); err != nil {
			return err
		}
		file, err := d.create(name + ".json")
		if err != nil {
			return err
		}
		d.name, d.file = name, file
	}
	scrub(value)
	encoder := json.NewEncoder(d.file)
	encoder.SetIndent("", " ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func (d *dumper) close() error {
	file := d.file
	if d.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

// dropped are the fields that may hold a credential, or are bulk that no rule reads.
var dropped = []string{
	"env", "args", "command", "httpHeaders", "options", "gitRepo", "managedFields", "caBundle", "continue", "topology",
	"servicePrincipalProfile", "windowsProfile", "linuxProfile", "aadProfile", "addonProfiles", "httpProxyConfig",
	"adminPassword", "customData", "userData", "secrets", "settings", "protectedSettings", "linuxConfiguration", "windowsConfiguration",
}

// keptAnnotations are the prefixes of those that rules read. Others may hold a whole manifest.
var keptAnnotations = []string{hazards.PausedAnnotation, hazards.MigratedTo, hazards.KarpenterHash, "helm.sh/hook"}

func scrub(value any) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			scrub(item)
		}
	case map[string]any:
		// A ModRule's patch may add anything, and a volume of another driver may hold its key.
		if path, _ := v["path"].(string); v["op"] != nil && !strings.HasPrefix(path, "/spec/taints") {
			delete(v, "value")
		}
		if v["driver"] != hazards.DiskDriver {
			delete(v, "volumeAttributes")
			delete(v, "mountOptions")
		}
		for key, field := range v {
			switch {
			case key == "labels" || key == "nodeLabels" || key == "selector" || key == "nodeSelector" || key == "matchLabels":
				// Keep labels whole: a label key such as env must not be dropped as if it were a field.
			case slices.Contains(dropped, key):
				delete(v, key)
			case key == "annotations":
				annotations, _ := field.(map[string]any)
				maps.DeleteFunc(annotations, func(name string, _ any) bool {
					return !slices.ContainsFunc(keptAnnotations, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
				})
			default:
				scrub(field)
			}
		}
	}
}
