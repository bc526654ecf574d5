// Package aztemplate works out what an ARM template would do to virtual networks. It
// evaluates the expressions that names are usually made of, and marks as unresolved
// whatever is known only at deployment.
package aztemplate

import (
	"cmp"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

// Deployment is what one template, with one set of parameters, writes.
type Deployment struct {
	File string
	Puts []Put
	// Subnets are those written as resources of their own.
	Subnets []Subnet
	// Links are the lines of deployments whose template is somewhere else.
	Links []int
	// Clusters are the lines of AKS clusters and pools, which are not evaluated.
	Clusters []int
}

// Put is a write of a whole network. Any of its strings may be unresolved.
type Put struct {
	hazards.NetworkPut
	Line    int
	Network string
	// ResourceGroup is empty unless the input names one.
	ResourceGroup string
	// Condition is the unresolved expression, if any, that decides whether the write happens.
	Condition string
}

// Subnet is a write of one subnet.
type Subnet struct {
	Network, Name, Condition string
}

// IsTemplate reports whether v is an ARM template.
func IsTemplate(v document.Value) bool {
	return strings.Contains(strings.ToLower(v.Get("$schema").Text()), "deploymenttemplate.json") ||
		v.Get("contentVersion").IsSet() && v.Get("resources").IsSet()
}

// IsParameters reports whether v is a parameter file.
func IsParameters(v document.Value) bool {
	if schema := v.Get("$schema"); schema.IsSet() {
		return strings.Contains(strings.ToLower(schema.Text()), "deploymentparameters.json")
	}
	// az takes a file without a schema too.
	found := false
	for _, given := range v.Get("parameters").Fields() {
		if found = given.Get("value").Exists() || given.Get("reference").Exists(); !found {
			break
		}
	}
	return found && !v.Get("kind").Exists()
}

// Fits reports whether the template declares every parameter that the file gives.
func Fits(template, parameters document.Value) bool {
	for name := range parameters.Get("parameters").Fields() {
		if !template.Get("parameters", name).Exists() {
			return false
		}
	}
	return true
}

// Evaluate reads a template. Parameters that the file, which may be absent,
// does not give take their defaults.
func Evaluate(template, parameters document.Value) Deployment {
	var d Deployment
	d.resources(newScope().nested(template, parameters.Get("parameters")), template.Get("resources"), parentContext{})
	return d
}

// Body reads the body of a single PUT of a network.
func Body(body document.Value, put Put) Deployment {
	put.Line = body.Line()
	put.Subnets, put.Omitted = newScope().subnets(body.Get("properties"))
	return Deployment{Puts: []Put{put}}
}

func newScope() *scope {
	return &scope{budget: &budget{steps: 2_000_000}, known: map[string]any{}, given: func(string) (any, bool) { return nil, false }}
}

// nested is the scope of a template that is passed arguments from s.
func (s *scope) nested(template, arguments document.Value) *scope {
	return &scope{budget: s.budget, template: template, known: map[string]any{}, given: func(name string) (any, bool) {
		if arguments.Kind() == document.String {
			return member(member(s.evaluate(arguments), name), "value"), true
		}
		argument := arguments.Get(name)
		if !argument.Exists() {
			return nil, false
		}
		return member(s.evaluate(argument), "value"), true
	}}
}

// parentContext is what a resource inherits from its parent resources and deployments.
type parentContext struct{ network, group, condition string }

const networkType = "microsoft.network/virtualnetworks"

// resources takes a list, or the object of language version 2.0.
func (d *Deployment) resources(s *scope, list document.Value, at parentContext) {
	for resource := range list.Items() {
		d.copies(s, resource, at)
	}
	for _, resource := range list.Fields() {
		d.copies(s, resource, at)
	}
}

func (d *Deployment) copies(s *scope, resource document.Value, at parentContext) {
	loop := resource.Get("copy")
	if loop.Kind() != document.Object {
		d.resource(s, resource, at)
		return
	}
	counted := s.evaluate(loop.Get("count"))
	count, ok := counted.(int)
	if !ok || count > maxCopies {
		at.condition = unresolved("a copy loop of " + text(counted))
		d.resource(s, resource, at)
		return
	}
	for i := 0; i < count && s.steps > 0; i++ {
		d.resource(s.inLoop(i, "", loop.Get("name").Text()), resource, at)
	}
}

func (d *Deployment) resource(s *scope, resource document.Value, at parentContext) {
	kind := strings.ToLower(resource.Get("type").Text())
	if resource.Get("existing").Bool() || resource.Get("@options", "onlyIfNotExists").Exists() {
		return
	}
	// A false condition does not apply to a resource's children.
	inherited, deployed := at, true
	if written := resource.Get("condition"); written.IsSet() {
		condition := text(s.evaluate(written))
		deployed = !strings.EqualFold(condition, "false")
		if IsUnresolved(condition) {
			at.condition = condition
		}
	}
	properties := resource.Get("properties")
	switch name := resource.Get("name"); {
	case kind == networkType:
		inherited.network = text(s.evaluate(name))
		if deployed {
			put := Put{Line: name.Line(), Network: inherited.network, ResourceGroup: at.group, Condition: at.condition}
			put.APIVersion = text(s.evaluate(resource.Get("apiVersion")))
			put.Subnets, put.Omitted = s.subnets(properties)
			d.Puts = append(d.Puts, put)
		}
		d.resources(s, resource.Get("resources"), inherited)
	case !deployed:
	case kind == networkType+"/subnets" || kind == "subnets" && at.network != "":
		network, subnet, qualified := strings.Cut(text(s.evaluate(name)), "/")
		if !qualified {
			network, subnet = cmp.Or(at.network, network), network
		}
		d.Subnets = append(d.Subnets, Subnet{network, subnet, at.condition})
	case kind == "microsoft.containerservice/managedclusters" || kind == "microsoft.containerservice/managedclusters/agentpools":
		d.Clusters = append(d.Clusters, name.Line())
	case kind == "microsoft.resources/deployments":
		template := properties.Get("template")
		if template.Kind() != document.Object {
			d.Links = append(d.Links, name.Line())
			return
		}
		at.group = cmp.Or(text(s.evaluate(resource.Get("resourceGroup"))), at.group)
		if strings.EqualFold(properties.Get("expressionEvaluationOptions", "scope").Text(), "inner") || template.Get("languageVersion").IsSet() {
			s = s.nested(template, properties.Get("parameters"))
		}
		d.resources(s, template.Get("resources"), at)
	}
}

// subnets returns the names in a network's properties. A list that cannot be evaluated
// is returned as one unresolved name.
func (s *scope) subnets(properties document.Value) (names []string, omitted bool) {
	listed, written := s.field(properties, "subnets")
	if properties.Kind() == document.String {
		whole := s.evaluate(properties)
		fields, ok := whole.(object)
		if !ok {
			return []string{unresolved(text(whole))}, false
		}
		listed, written = fields["subnets"]
	}
	// What Azure makes of a null list is not documented. Treat it as omitted.
	if !written || listed == nil {
		return nil, true
	}
	items, ok := listed.([]any)
	if !ok {
		return []string{unresolved(text(listed))}, false
	}
	for _, item := range items {
		name := text(member(item, "name"))
		if id, ok := member(item, "id").(string); ok && IsUnresolved(name) {
			name = cmp.Or(hazards.Segment(id, "subnets"), name)
		}
		names = append(names, name)
	}
	return names, false
}
