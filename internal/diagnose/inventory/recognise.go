package inventory

import (
	"cmp"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/aztemplate"
	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

// document identifies a document by its fields, since file names are no guide, and reads it.
func (r reader) document(v document.Value) { r.value(v, false) }

func (r reader) value(v document.Value, inList bool) {
	switch {
	case v.Kind() == document.Array:
		for item := range v.Items() {
			r.value(item, true)
		}
	case v.Kind() != document.Object:
	case isTerraform(v):
		r.terraform(v)
	case isWhatIfChange(v):
		r.whatIfChange(v)
	case slices.ContainsFunc(slices.Collect(properties(v).Get("changes").Items()), isWhatIfChange):
		r.value(properties(v).Get("changes"), true)
	case aztemplate.IsTemplate(v):
		r.templates = append(r.templates, aztemplate.Template{File: r.file, Value: v})
		r.recognised++
	case aztemplate.IsParameters(v):
		r.parameters = append(r.parameters, fileValue{r.file, v})
		r.recognised++
	case v.Get("kind").IsSet() && !v.Get("location").Exists() && !v.Get("id").Exists():
		r.kubernetes(v, v.Get("apiVersion").Text(), v.Get("kind").Text(), inList)
	case v.Get("status", "nodeInfo").IsSet(): // an item cut out of a NodeList
		r.kubernetes(v, "v1", "Node", inList)
	case v.Get("serverVersion", "gitVersion").IsSet():
		version := v.Get("serverVersion", "gitVersion")
		r.addVersion(Version{Source: r.at(version), Object: "the API server", Version: version.Text(), AnyCloud: true})
	case v.Get("parameters", "api-version").IsSet():
		r.restExample(v)
	case v.Get("value").Kind() == document.Array:
		r.value(v.Get("value"), true)
		if next := v.Get("nextLink"); next.Text() != "" {
			r.AddGap(Gap{r.at(next), azureKind(firstItem(v.Get("value"))), "the list is one page of several", "its other pages, or the output of az"})
		}
	case v.Get("items").Kind() == document.Array:
		r.value(v.Get("items"), true)
	default:
		r.azure(v, inList)
	}
}

func firstItem(list document.Value) document.Value {
	for item := range list.Items() {
		return item
	}
	return document.Value{}
}

// UnreadKind is the kind of the document in which a dump says what it could not list.
const UnreadKind = "Unread"

// kubernetes reads an object. An item of a typed list has no kind of its own.
func (r reader) kubernetes(v document.Value, apiVersion, kind string, inList bool) {
	if itemKind, isList := strings.CutSuffix(kind, "List"); isList && v.Get("items").Exists() {
		r.markListed(itemKind)
		if kind == "List" && !firstItem(v.Get("items")).Exists() {
			r.emptyLists++
		}
		for item := range v.Get("items").Items() {
			kind := cmp.Or(item.Get("kind").Text(), itemKind)
			r.kubernetes(item, cmp.Or(item.Get("apiVersion").Text(), apiVersion), kind, true)
		}
		if more := v.Get("metadata", "continue"); more.Text() != "" && r.file != "" {
			r.AddGap(Gap{r.at(more), itemKind, "the list is one page of several", "the whole list, as kubectl get prints it"})
		}
		if _, known := readers[groupKind(apiVersion, itemKind)]; known {
			r.recognised++
		}
		// Only a cluster that has Cluster API answers with such a list, even an empty one.
		if groupKind(apiVersion, itemKind) == hazards.MachineDeployment+"."+hazards.ClusterAPIGroup {
			r.ClusterAPI = new(r.at(v))
		}
		return
	}
	if read, known := readers[groupKind(apiVersion, kind)]; known {
		if inList {
			r.markListed(kind)
		}
		r.recognised++
		read(r, v, apiVersion, kind)
	}
}

func groupKind(apiVersion, kind string) string {
	group, _, named := strings.Cut(apiVersion, "/")
	if !named {
		return kind
	}
	return kind + "." + group
}

// readers is keyed by kind and group, because OpenShift has a MachineSet of its own.
var readers = map[string]func(r reader, v document.Value, apiVersion, kind string){
	"Node":                            reader.node,
	"Pod":                             reader.pod,
	"PersistentVolume":                reader.volume,
	"VolumeAttachment.storage.k8s.io": reader.attachment,

	"Namespace":             reader.namespace,
	"Service":               reader.service,
	"Deployment.apps":       reader.workload,
	"Deployment.extensions": reader.workload,
	"StatefulSet.apps":      reader.workload,
	"DaemonSet.apps":        reader.workload,
	"DaemonSet.extensions":  reader.workload,
	"Job.batch":             reader.workload,
	"CronJob.batch":         reader.workload,

	"MutatingWebhookConfiguration.admissionregistration.k8s.io":   reader.webhooks,
	"ValidatingWebhookConfiguration.admissionregistration.k8s.io": reader.webhooks,
	"ModRule.api.kubemod.io":                                      reader.modRule,

	"MachineSet." + hazards.ClusterAPIGroup:         reader.machineGroup,
	"MachineDeployment." + hazards.ClusterAPIGroup:  reader.machineGroup,
	"Cluster." + hazards.ClusterAPIGroup:            reader.capiCluster,
	"CustomResourceDefinition.apiextensions.k8s.io": reader.definition,

	NodePools + ".karpenter.sh":                                          reader.karpenterPool,
	"AzureManagedMachinePool.infrastructure." + hazards.ClusterAPIGroup:  reader.capzPool,
	"AzureManagedControlPlane.infrastructure." + hazards.ClusterAPIGroup: reader.capzControlPlane,

	UnreadKind + ".relapse": reader.unread,
}

func (r reader) unread(v document.Value, _, _ string) {
	r.AddGap(Gap{r.at(v), v.Get("of").Text(), v.Get("why").Text(), v.Get("supply").Text()})
}

// unrendered notes a template that may turn into something a rule would judge.
func (r reader) unrendered(t document.Template) {
	for name := range readers {
		if kind, _, _ := strings.Cut(name, "."); kind == t.Kind && kind != "CustomResourceDefinition" && kind != "Namespace" {
			r.AddGap(Gap{
				Source: hazards.Source{File: r.file, Line: t.Line}, Kind: kind,
				Why:    "it is a template, and not YAML until it is rendered",
				Supply: "the output of helm template or clusterctl generate",
			})
			return
		}
	}
}
