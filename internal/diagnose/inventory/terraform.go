package inventory

import (
	"fmt"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

const supplyTerraform = "terraform plan -out=tfplan, then terraform show -json tfplan"

// tfResource is a managed resource of a plan or a state. In a state, before and after are
// the same. The values stay in the document, which knows their lines.
type tfResource struct {
	kind                   string
	at                     document.Value
	actions                tfjson.Actions
	before, after, unknown document.Value
}

func isTerraform(v document.Value) bool {
	return v.Get("terraform_version").IsSet() && first(v.Get("format_version"), v.Get("version")).IsSet() ||
		v.Get("format_version").IsSet() && first(v.Get("resource_changes"), v.Get("planned_values"), v.Get("values")).IsSet()
}

// terraform reads what terraform show -json prints for a plan or a state, or a raw state file.
func (r reader) terraform(v document.Value) {
	r.recognised++
	r.sawTerraform = true
	format := v.Get("format_version").Text()
	isPlan := v.Get("resource_changes").IsSet()
	var resources []tfResource
	var err error
	switch {
	case isPlan:
		err, resources = (&tfjson.Plan{FormatVersion: format}).Validate(), plannedResources(v)
	case format != "":
		err, resources = (&tfjson.State{FormatVersion: format}).Validate(), moduleResources(first(v.Get("values"), v.Get("planned_values")).Get("root_module"))
	case v.Get("version").Int() == 4:
		resources = storedResources(v)
	default:
		r.AddGap(Gap{r.at(v), Manifests, "it is a Terraform state of version " + v.Get("version").Text() + ", and only version 4 is read", "terraform show -json, from Terraform 0.12 or later"})
	}
	if err != nil {
		r.AddGap(Gap{r.at(v), Manifests, err.Error(), ""})
		return
	}
	if v.Get("errored").Bool() {
		r.AddGap(Gap{r.at(v.Get("errored")), Manifests, "the plan ended in an error, so it may lack changes", supplyTerraform})
	}
	for _, resource := range resources {
		if a := resource.actions; !a.NoOp() && !a.Create() && !a.Update() && !a.Delete() && !a.Replace() && strings.HasPrefix(resource.kind, "azurerm_") {
			r.AddGap(Gap{r.at(resource.at), Manifests, fmt.Sprintf("the plan has the actions %q for an %s, which check does not know", a, resource.kind), ""})
		}
		r.terraformPools(resource)
		r.azapi(resource)
	}
	if isPlan {
		r.Plans++
		r.plannedNetworks(resources)
	} else {
		r.storedNetworks(resources)
	}
}

func isManaged(resource document.Value) bool {
	return tfjson.ResourceMode(resource.Get("mode").Text()) != tfjson.DataResourceMode
}

func unchanged(kind, at, values document.Value) tfResource {
	return tfResource{kind: kind.Text(), at: at, actions: tfjson.Actions{tfjson.ActionNoop}, before: values, after: values}
}

func plannedResources(plan document.Value) (found []tfResource) {
	for v := range plan.Get("resource_changes").Items() {
		change := v.Get("change")
		resource := tfResource{
			kind: v.Get("type").Text(), at: first(v.Get("address"), v),
			before: change.Get("before"), after: change.Get("after"), unknown: change.Get("after_unknown"),
		}
		for _, action := range change.Get("actions").Texts() {
			resource.actions = append(resource.actions, tfjson.Action(action))
		}
		if resource.actions.Forget() { // it leaves the state, and stays in Azure
			resource = unchanged(v.Get("type"), resource.at, resource.before)
		}
		if isManaged(v) && !v.Get("deposed").IsSet() {
			found = append(found, resource)
		}
	}
	return found
}

func moduleResources(module document.Value) (found []tfResource) {
	for v := range module.Get("resources").Items() {
		if isManaged(v) && !v.Get("deposed_key").IsSet() {
			found = append(found, unchanged(v.Get("type"), first(v.Get("address"), v), v.Get("values")))
		}
	}
	for child := range module.Get("child_modules").Items() {
		found = append(found, moduleResources(child)...)
	}
	return found
}

func storedResources(state document.Value) (found []tfResource) {
	for v := range state.Get("resources").Items() {
		for instance := range v.Get("instances").Items() {
			if isManaged(v) && !instance.Get("deposed").IsSet() {
				found = append(found, unchanged(v.Get("type"), instance, instance.Get("attributes")))
			}
		}
	}
	return found
}

// azapi reports the resources that a rule would judge if they were azurerm's.
func (r reader) azapi(resource tfResource) {
	kind, _, _ := strings.Cut(strings.ToLower(first(resource.after, resource.before).Get("type").Text()), "@")
	if !strings.HasPrefix(resource.kind, "azapi_") {
		return
	}
	if strings.HasPrefix(kind, "microsoft.containerservice/managedclusters") {
		r.AddGap(Gap{r.at(resource.at), AgentPools, "the resources of the azapi provider are not read", "az aks show -o json"})
	} else if strings.HasPrefix(kind, "microsoft.network/virtualnetworks") {
		r.AddGap(Gap{r.at(resource.at), Networks, "the resources of the azapi provider are not read", ""})
	}
}

func (r reader) terraformPools(resource tfResource) {
	settings, cluster := func(v document.Value) document.Value { return v }, "kubernetes_cluster_id"
	switch resource.kind {
	case "azurerm_kubernetes_cluster":
		settings, cluster = func(v document.Value) document.Value { return firstItem(v.Get("default_node_pool")) }, "id"
		r.terraformCluster(resource)
	case "azurerm_kubernetes_cluster_node_pool":
	default:
		return
	}
	read := func(values, unknown document.Value) *hazards.Pool {
		if !settings(values).IsSet() {
			return nil
		}
		p := terraformPool(settings(values), settings(unknown))
		p.Source, p.ID, p.NodeResourceGroup = r.at(resource.at), values.Get(cluster).Text(), values.Get("node_resource_group").Text()
		return &p
	}
	before, after := read(resource.before, document.Value{}), read(resource.after, resource.unknown)
	if !resource.actions.NoOp() {
		r.addPoolChange(before, after)
	} else if after != nil {
		r.Pools = append(r.Pools, *after)
	}
}

func (r reader) terraformCluster(resource tfResource) {
	values := resource.after
	if !values.IsSet() {
		return
	}
	r.markListed(AgentPools)
	r.OnDemand = r.OnDemand || strings.EqualFold(firstItem(values.Get("node_provisioning_profile")).Get("mode").Text(), "Auto")
	if version := values.Get("kubernetes_version"); version.Text() != "" {
		r.addVersion(Version{Source: r.at(version), Object: "cluster " + values.Get("name").Text(), ClusterID: values.Get("id").Text(), Version: version.Text()},
			firstItem(values.Get("default_node_pool")).Get("type").Text())
	}
}

func terraformPool(v, unknown document.Value) hazards.Pool {
	count := v.Get("node_count")
	p := hazards.Pool{
		Name: v.Get("name").Text(), Origin: hazards.FromTerraform, Labels: v.Get("node_labels").TextMap(), Type: v.Get("type").Text(),
		Zones: first(v.Get("zones"), v.Get("availability_zones")).Texts(), OS: v.Get("os_type").Text(), Count: count.Int(),
		Empty:   count.IsSet() && count.Int() == 0 && !first(v.Get("auto_scaling_enabled"), v.Get("enable_auto_scaling")).Bool(),
		Partial: hasUnknown(unknown.Get("node_taints")),
	}
	for _, taint := range v.Get("node_taints").Texts() {
		if taint != "" {
			p.Taints = append(p.Taints, hazards.ParseTaint(taint))
		}
	}
	if v.Get("only_critical_addons_enabled").Bool() && len(p.Taints) == 0 {
		p.Taints = append(p.Taints, hazards.CriticalAddonsOnly)
	}
	return withPriority(p, v.Get("priority").Text())
}

// hasUnknown reports whether an entry of after_unknown marks a value, or an item of a list.
func hasUnknown(mark document.Value) bool {
	for item := range mark.Items() {
		if item.Bool() {
			return true
		}
	}
	return mark.Bool()
}
