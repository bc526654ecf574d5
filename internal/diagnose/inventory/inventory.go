// Package inventory reads manifests, kubectl, az and Terraform output, ARM bodies and
// templates from any number of files, and
// converts them to the typed inputs of package hazards.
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
	// Namespaces holds the labels of each namespace.
	Namespaces map[string]map[string]string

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

	// NodePools are Karpenter's, and PlannedPools are AKS pools as a plan would leave them.
	NodePools, PlannedPools []hazards.Pool
	// OnDemand says that a cluster has node auto-provisioning.
	OnDemand bool
	// LoneSubnets are networks of which only one subnet is known.
	LoneSubnets    []hazards.Network
	NetworkChanges []NetworkChange
	// Plans counts Terraform plans and the entries of what-if results, whatever they change.
	Plans int
	// Parameters are the values that the caller gives to the parameters of ARM templates.
	Parameters map[string]string

	// Gaps are the parts of the input that could not be fetched or read.
	Gaps []Gap
	// Read counts the files that held any of the above, and PassedOver those that did not.
	Read, PassedOver int
	// Unrecognised lists the files that were named explicitly but held nothing of use.
	Unrecognised []string

	// recognised counts objects, to tell whether a file counts as Read or PassedOver.
	recognised int
	// listed holds the kinds that were given as a list, and incomplete those with objects missing.
	listed, incomplete map[string]bool
	// emptyLists counts kubectl's output for no objects, which does not say of which kind.
	emptyLists int
	// Templates are evaluated last, since their parameter files may be read after them.
	templates    []aztemplate.Template
	parameters   []fileValue
	puts         []aztemplate.Deployment
	sawTerraform bool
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
	// OfNodes marks the version of nodes, used in place of the control plane's. AnyCloud
	// marks the version of a cluster that is not known to be on Azure.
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

// Whole reports whether the input holds a list of this kind, with no sign that it is incomplete.
func (inv *Inventory) Whole(kind string) bool { return inv.listed[kind] && !inv.incomplete[kind] }

// Lacks reports whether objects of this kind are known to be missing from the input.
func (inv *Inventory) Lacks(kind string) bool { return inv.incomplete[kind] }

func (inv *Inventory) markListed(kind string) {
	if inv.listed == nil {
		inv.listed = map[string]bool{}
	}
	inv.listed[kind] = true
}

// AddGap notes that something is missing from the input.
func (inv *Inventory) AddGap(gap Gap) {
	if inv.incomplete == nil {
		inv.incomplete = map[string]bool{}
	}
	inv.incomplete[gap.Kind] = true
	inv.Gaps = append(inv.Gaps, gap)
	inv.recognised++
}

// Storage returns what Azure and Kubernetes each report about the disks.
func (inv *Inventory) Storage() hazards.Storage {
	// kubectl's List does not name its items' kind, so one object of a kind counts as a list of it.
	given := func(kind string, count int) bool { return (count > 0 || inv.listed[kind]) && !inv.incomplete[kind] }
	// Single VolumeAttachments of other nodes, with no Node in the input, say nothing
	// about these instances.
	related := inv.listed["VolumeAttachment"] || len(inv.Nodes) > 0 || slices.ContainsFunc(inv.Attachments, func(a hazards.Attachment) bool {
		return slices.ContainsFunc(inv.Instances, func(i hazards.Instance) bool { return strings.EqualFold(i.NodeName, a.Node) })
	})
	return hazards.Storage{
		Instances: inv.Instances, Disks: inv.Disks, Nodes: inv.Nodes,
		Volumes: inv.Volumes, Attachments: inv.Attachments, Pods: inv.Pods,
		Listed: hazards.Listed{
			Disks:   given(Disks, len(inv.Disks)),
			Volumes: given("PersistentVolume", len(inv.Volumes)),
			// An empty List does not name its kind. If the input has Nodes and volumes, it
			// must be the VolumeAttachments.
			Attachments: related && given("VolumeAttachment", len(inv.Attachments)) || inv.emptyLists > 0 && len(inv.Nodes) > 0 && len(inv.Volumes) > 0 && !inv.incomplete["VolumeAttachment"],
			Pods:        given("Pod", len(inv.Pods)),
		},
	}
}

// reader adds the documents of one file.
type reader struct {
	*Inventory
	file string
}

// at returns the file and line of v. Input from an API has neither.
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

// unexpectedScalar returns the first value that is text where a list or a mapping belongs.
func unexpectedScalar(values ...document.Value) string {
	for _, v := range values {
		if v.Text() != "" {
			return v.Text()
		}
	}
	return ""
}
