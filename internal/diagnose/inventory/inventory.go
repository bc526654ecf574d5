// Package inventory recognises what users have at hand (manifests, kubectl and
// az output, ARM bodies and templates) and gathers it, from any number of files,
// as the typed inputs of package hazards.
package inventory

import (
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/aztemplate"
	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

// Inventory is all that was read. The zero value is empty and ready.
type Inventory struct {
	Nodes       []hazards.Node
	Pods        []hazards.Pod
	Volumes     []hazards.Volume
	Attachments []hazards.Attachment

	Webhooks  []hazards.Webhook
	Services  []hazards.Service
	Workloads []hazards.Workload
	ModRules  []hazards.ModRule

	MachineGroups []hazards.MachineGroup
	// PausedClusters holds NAMESPACE/NAME of each paused Cluster API Cluster.
	PausedClusters []string
	// ClusterAPI is where Cluster API's own CRDs were seen, if they were.
	ClusterAPI *hazards.Source

	Clusters  []Cluster
	Pools     []hazards.Pool
	Instances []hazards.Instance
	Disks     []hazards.Disk
	Networks  []hazards.Network
	Versions  []Version

	// Gaps are the parts of the input that could not be had or not be read.
	Gaps []Gap
	// Read and PassedOver count the files that held something of the above, and the others.
	Read, PassedOver int
	// Unrecognised lists the files that were asked for by name and then passed over.
	Unrecognised []string

	// recognised counts objects, to tell which of the two a file is.
	recognised int
	// listed holds the kinds that were given as a list, and cut those known to be incomplete.
	listed, cut map[string]bool
	// emptyLists counts kubectl's output for no objects, which does not say of which kind.
	emptyLists int
	// Templates wait for their parameter files, which may come later.
	templates, parameters []fileValue
	puts                  []aztemplate.Deployment
}

// Cluster is an AKS cluster's own resource.
type Cluster struct {
	hazards.Source
	Name, ID, NodeResourceGroup, ProvisioningState string
}

// Version is the Kubernetes version of a control plane.
type Version struct {
	hazards.Source
	Object, Version, ClusterID string
	// OfNodes marks a version that only stands in for the control plane's.
	// AnyCloud marks one that nothing ties to Azure.
	OfNodes, AnyCloud bool
	// NoScaleSets says that the same document shows the cluster to have no scale set.
	NoScaleSets bool
}

// Gap is something that is known to be missing from the input.
type Gap struct {
	hazards.Source
	// Kind is the Kubernetes kind or the Azure type that is affected.
	Kind, Why, Supply string
}

type fileValue struct {
	file string
	document.Value
}

// Whole reports whether the input holds a list of this kind and nothing shows it to be cut short.
func (inv *Inventory) Whole(kind string) bool { return inv.listed[kind] && !inv.cut[kind] }

// Lacks reports whether objects of this kind are known to be missing from the input.
func (inv *Inventory) Lacks(kind string) bool { return inv.cut[kind] }

func (inv *Inventory) markListed(kind string) {
	if inv.listed == nil {
		inv.listed = map[string]bool{}
	}
	inv.listed[kind] = true
}

// AddGap notes that something is missing from the input.
func (inv *Inventory) AddGap(gap Gap) {
	if inv.cut == nil {
		inv.cut = map[string]bool{}
	}
	inv.cut[gap.Kind] = true
	inv.Gaps = append(inv.Gaps, gap)
	inv.recognised++
}

// Storage returns both sides' account of the disks.
func (inv *Inventory) Storage() hazards.Storage {
	// kubectl prints a List that has no kind of its own, so one object stands for its list.
	given := func(kind string, count int) bool { return (count > 0 || inv.listed[kind]) && !inv.cut[kind] }
	// Loose attachments of other nodes, with no Node beside them, are no account of these instances.
	related := inv.listed["VolumeAttachment"] || len(inv.Nodes) > 0 || slices.ContainsFunc(inv.Attachments, func(a hazards.Attachment) bool {
		return slices.ContainsFunc(inv.Instances, func(i hazards.Instance) bool { return strings.EqualFold(i.NodeName, a.Node) })
	})
	return hazards.Storage{
		Instances: inv.Instances, Disks: inv.Disks, Nodes: inv.Nodes,
		Volumes: inv.Volumes, Attachments: inv.Attachments, Pods: inv.Pods,
		Listed: hazards.Listed{
			Disks:   given(Disks, len(inv.Disks)),
			Volumes: given("PersistentVolume", len(inv.Volumes)),
			// Beside the Nodes and volumes that any verdict needs, an empty list can only be this one.
			Attachments: related && given("VolumeAttachment", len(inv.Attachments)) || inv.emptyLists > 0 && len(inv.Nodes) > 0 && len(inv.Volumes) > 0 && !inv.cut["VolumeAttachment"],
			Pods:        given("Pod", len(inv.Pods)),
		},
	}
}

// reader adds the documents of one file.
type reader struct {
	*Inventory
	file string
}

// at is the place of v. What has no file has no line worth giving.
func (r reader) at(v document.Value) hazards.Source {
	if r.file == "" {
		return hazards.Source{}
	}
	return hazards.Source{File: r.file, Line: v.Line()}
}

// first returns the first value that is set.
func first(values ...document.Value) document.Value {
	for _, v := range values {
		if v.IsSet() {
			return v
		}
	}
	return document.Value{}
}

// placeholderIn returns the first text in any of the values that has yet to be filled in.
func placeholderIn(values ...document.Value) string {
	for _, v := range values {
		if found := v.Find(document.HasPlaceholder); found.Exists() {
			return found.Text()
		}
	}
	return ""
}

// notAStructure returns the first value that is text where a list or a mapping belongs.
func notAStructure(values ...document.Value) string {
	for _, v := range values {
		if v.Text() != "" {
			return v.Text()
		}
	}
	return ""
}
