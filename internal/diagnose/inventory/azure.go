package inventory

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/aztemplate"
	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

// The kinds of Azure resources, as Whole and Gap name them.
const (
	ManagedClusters = "managedClusters"
	AgentPools      = "agentPools"
	Instances       = "virtualMachines"
	Disks           = "disks"
	Networks        = "virtualNetworks"

	subnets     = "subnets"
	engineModel = "apimodel"
)

// properties is where a resource keeps its settings: az flattens them, ARM does not.
func properties(v document.Value) document.Value { return first(v.Get("properties"), v) }

// azureKind identifies a resource by its fields, because --query and documentation drop ids and types.
func azureKind(v document.Value) string {
	props, id := properties(v), v.Get("id").Text()
	kind := strings.ToLower(v.Get("type").Text())
	has := func(key string) bool { return props.Get(key).Exists() }
	switch {
	case has("orchestratorProfile"):
		return engineModel
	case has("agentPoolProfiles") || kind == "microsoft.containerservice/managedclusters":
		return ManagedClusters
	case has("nodeLabels") || has("nodeTaints") || has("count") && (has("vmSize") || has("orchestratorVersion")) ||
		strings.HasSuffix(kind, "managedclusters/agentpools") || hazards.Segment(id, "agentPools") != "":
		return AgentPools
	case has("storageProfile") && (v.Get("instanceId").IsSet() || hazards.Segment(id, "virtualMachineScaleSets") != "" || isPlainVM(v)):
		return Instances
	case has("diskState") || kind == "microsoft.compute/disks":
		return Disks
	case (has("addressPrefix") || has("addressPrefixes")) && hazards.Segment(id, subnets) != "":
		return subnets
	case kind == "microsoft.network/virtualnetworks" || has("addressSpace") && (has("subnets") || hazards.Segment(id, Networks) != ""):
		return Networks
	}
	return ""
}

func isPlainVM(v document.Value) bool {
	id := v.Get("id").Text()
	return !v.Get("instanceId").IsSet() && hazards.Segment(id, "virtualMachineScaleSets") == "" &&
		(hazards.Segment(id, Instances) != "" || strings.EqualFold(v.Get("type").Text(), "Microsoft.Compute/virtualMachines") || properties(v).Get("osProfile", "computerName").IsSet())
}

func (r reader) azure(v document.Value, inList bool) {
	kind := azureKind(v)
	switch kind {
	case ManagedClusters:
		r.cluster(v)
	case engineModel:
		r.engineModel(v)
	case AgentPools:
		p := r.pool(v)
		// ARM leaves out what a pool does not declare. az prints null, unless --query cut it.
		p.Partial = !first(v.Get("properties"), v.Get("id"), v.Get("availabilityZones")).Exists() && !v.Get("nodeLabels").Exists() && !v.Get("nodeTaints").Exists()
		r.Pools = append(r.Pools, p)
	case Instances:
		r.instance(v)
	case Disks:
		shared := properties(v).Get("maxShares").Int() > 1 || len(v.Get("managedByExtended").Texts()) > 1
		r.Disks = append(r.Disks, hazards.Disk{ID: v.Get("id").Text(), Shared: shared})
	case Networks:
		r.network(v)
	case subnets:
		id := path.Dir(path.Dir(v.Get("id").Text()))
		network := hazards.Network{Source: r.at(v), Name: path.Base(id), ID: id, Subnets: []hazards.Subnet{subnet(v)}}
		// A list of subnets can stand in for their network. A single subnet says nothing about the others.
		if inList {
			r.Networks = append(r.Networks, network)
		} else {
			r.LoneSubnets = append(r.LoneSubnets, network)
		}
	default:
		return
	}
	if r.recognised++; inList {
		r.markListed(kind)
	}
}

func (r reader) pool(v document.Value) hazards.Pool {
	props, name := properties(v), v.Get("name")
	p := hazards.Pool{
		Source: r.at(first(name, v)), Name: name.Text()[strings.LastIndex(name.Text(), "/")+1:], ID: v.Get("id").Text(),
		Labels: props.Get("nodeLabels").TextMap(), Zones: props.Get("availabilityZones").Texts(),
		Version:           first(props.Get("currentOrchestratorVersion"), props.Get("orchestratorVersion")).Text(),
		ProvisioningState: props.Get("provisioningState").Text(), Count: props.Get("count").Int(), OS: props.Get("osType").Text(),
		Empty: props.Get("count").Text() == "0" && !props.Get("enableAutoScaling").Bool(),
	}
	if failure := props.Get("status", "provisioningError"); failure.IsSet() {
		p.Failure = failure.Get("code").Text() + ": " + failure.Get("message").Text()
	}
	// az has renamed this field twice, to keep it apart from the resource's own type.
	if kind := first(props.Get("typePropertiesType"), props.Get("agentPoolType"), props.Get("type")).Text(); !strings.Contains(kind, "/") {
		p.Type = kind
	}
	for _, taint := range props.Get("nodeTaints").Texts() {
		p.Taints = append(p.Taints, hazards.ParseTaint(taint))
	}
	return p
}

func (r reader) cluster(v document.Value) {
	props := properties(v)
	c := Cluster{
		Source: r.at(first(v.Get("name"), v)), Name: v.Get("name").Text(), ID: v.Get("id").Text(),
		NodeResourceGroup: props.Get("nodeResourceGroup").Text(), ProvisioningState: props.Get("provisioningState").Text(),
	}
	r.Clusters = append(r.Clusters, c)
	r.OnDemand = r.OnDemand || provisionsNodes(v)
	var types []string
	for profile := range props.Get("agentPoolProfiles").Items() {
		p := r.pool(profile)
		p.ID, p.NodeResourceGroup = c.ID, c.NodeResourceGroup
		p.ProvisioningState = cmp.Or(p.ProvisioningState, c.ProvisioningState)
		r.Pools, types = append(r.Pools, p), append(types, p.Type)
		r.markListed(AgentPools)
	}
	if version := first(props.Get("currentKubernetesVersion"), props.Get("kubernetesVersion")); version.IsSet() {
		r.addVersion(Version{Source: r.at(version), Object: "cluster " + c.Name, ClusterID: c.ID, Version: version.Text()}, types...)
	}
}

func provisionsNodes(cluster document.Value) bool {
	return strings.EqualFold(properties(cluster).Get("nodeProvisioningProfile", "mode").Text(), "Auto") || strings.EqualFold(cluster.Get("sku", "name").Text(), "Automatic")
}

// engineModel reads the apimodel.json from which aks-engine builds a cluster.
func (r reader) engineModel(v document.Value) {
	profile := v.Get("properties", "orchestratorProfile")
	var types []string
	for pool := range v.Get("properties", "agentPoolProfiles").Items() {
		types = append(types, pool.Get("availabilityProfile").Text())
	}
	if version := first(profile.Get("orchestratorVersion"), profile.Get("orchestratorRelease")); version.IsSet() {
		r.addVersion(Version{Source: r.at(version), Object: "the aks-engine cluster", Version: version.Text()}, types...)
	}
}

func (r reader) addVersion(v Version, poolTypes ...string) {
	v.NoScaleSets = len(poolTypes) > 0 && !slices.ContainsFunc(poolTypes, func(kind string) bool {
		return kind == "" || strings.EqualFold(kind, "VirtualMachineScaleSets")
	})
	r.Versions = append(r.Versions, v)
	r.recognised++
}

func (r reader) instance(v document.Value) {
	props := properties(v)
	instance := hazards.Instance{
		Source: r.at(first(v.Get("name"), v)), NodeName: strings.ToLower(props.Get("osProfile", "computerName").Text()),
		ProvisioningState: props.Get("provisioningState").Text(), ETag: v.Get("etag").Text(), Zones: v.Get("zones").Texts(),
		DisksUnknown: !props.Get("storageProfile", "dataDisks").Exists() && !props.Get("storageProfile", "osDisk").Exists(),
	}
	id := v.Get("id").Text()
	var ok bool
	if instance.VM, ok = hazards.ParseVM(id); !ok {
		instance.VM, ok = hazards.ParseVM("virtualMachines/" + v.Get("name").Text())
	}
	if !ok && isPlainVM(v) {
		instance.PlainVM = cmp.Or(v.Get("name").Text(), hazards.Segment(id, Instances), instance.NodeName)
		instance.Subscription, instance.ResourceGroup = hazards.Segment(id, "subscriptions"), hazards.Segment(id, "resourceGroups")
	}
	instance.NodeName = cmp.Or(instance.NodeName, instance.VM.NodeName(), strings.ToLower(instance.PlainVM))
	for disk := range props.Get("storageProfile", "dataDisks").Items() {
		id := first(disk.Get("managedDisk", "id"), disk.Get("vhd", "uri")).Text()
		instance.Disks = append(instance.Disks, hazards.DataDisk{
			ID: id, Name: cmp.Or(disk.Get("name").Text(), hazards.Segment(id, Disks)), LUN: int32(disk.Get("lun").Int()),
			CreateOption: disk.Get("createOption").Text(), ToBeDetached: disk.Get("toBeDetached").Bool(), Line: r.at(disk).Line,
		})
	}
	r.Instances = append(r.Instances, instance)
	// aks-engine records the version of each machine in a tag.
	if version, ok := strings.CutPrefix(v.Get("tags", "orchestrator").Text(), "Kubernetes:"); ok && instance.PlainVM == "" {
		r.addVersion(Version{Source: r.at(v.Get("tags", "orchestrator")), Object: "scale set " + instance.ScaleSet, Version: version, OfNodes: true}, "VirtualMachineScaleSets")
	}
}

func (r reader) network(v document.Value) {
	props, id := properties(v), v.Get("id").Text()
	name := cmp.Or(v.Get("name").Text(), hazards.Segment(id, Networks))
	// With an API version but no id or provisioning state, it was copied from a
	// template, not read from Azure.
	if version := v.Get("apiVersion").Text(); version != "" && id == "" && !props.Get("provisioningState").IsSet() {
		r.addPut(v, name, "", version)
		return
	}
	if r.file != "" && !props.Get("subnets").IsSet() {
		r.AddGap(Gap{r.at(v), Networks, "the subnets of " + name + " are not in the input", "az network vnet show -o json, without --query"})
		return
	}
	network := hazards.Network{Source: r.at(first(v.Get("name"), v)), Name: name, ID: id}
	for entry := range props.Get("subnets").Items() {
		network.Subnets = append(network.Subnets, subnet(entry))
	}
	r.Networks = append(r.Networks, network)
}

func subnet(v document.Value) hazards.Subnet {
	s := hazards.Subnet{Name: cmp.Or(v.Get("name").Text(), hazards.Segment(v.Get("id").Text(), subnets))}
	for kind := range s.Links {
		s.Links[kind] = properties(v).Get(hazards.Association(kind).Property(), "id").Text()
	}
	for _, use := range []string{"ipConfigurations", "serviceAssociationLinks", "privateEndpoints", "applicationGatewayIPConfigurations"} {
		for user := range properties(v).Get(use).Items() {
			s.UsedBy = append(s.UsedBy, user.Get("id").Text())
		}
	}
	return s
}

func (r reader) addPut(body document.Value, network, group, apiVersion string) {
	put := aztemplate.Put{Network: network, ResourceGroup: group}
	put.APIVersion, put.File = apiVersion, r.file
	r.puts = append(r.puts, aztemplate.Body(body, put))
	r.recognised++
}

// restExample reads a request with its responses, as Azure's REST reference gives them.
func (r reader) restExample(v document.Value) {
	request := v.Get("parameters")
	// Only a PUT has the address space; a PATCH sends tags.
	if name, body := request.Get("virtualNetworkName").Text(), request.Get("parameters"); name != "" && body.Get("properties", "addressSpace").IsSet() {
		r.addPut(body, name, request.Get("resourceGroupName").Text(), request.Get("api-version").Text())
	}
	r.document(first(v.Get("responses", "200", "body"), v.Get("responses", "201", "body")))
}
