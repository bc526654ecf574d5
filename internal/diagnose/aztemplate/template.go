// Package aztemplate works out what an ARM template would do to virtual networks. It
// evaluates the expressions that names are usually made of, and marks as unresolved
// whatever is known only at deployment.
package aztemplate

import (
	"cmp"
	"slices"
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
	// Links are the deployments whose template is not in the input.
	Links []hazards.Source
	// Linked are the files of the templates that it deploys through links.
	Linked []string
	// Clusters are the AKS clusters and pools, which are not evaluated.
	Clusters []hazards.Source
}

// Put is a write of a whole network. Any of its strings may be unresolved.
type Put struct {
	hazards.NetworkPut
	hazards.Source
	Network string
	// Computed says that the network's name is an expression.
	Computed bool
	// ResourceGroup is empty unless the input names one.
	ResourceGroup string
	// Condition is the unresolved expression, if any, that decides whether the write happens.
	Condition string
}

// Subnet is a write of one subnet.
type Subnet struct {
	hazards.Source
	Network, Name, ResourceGroup, Condition string
	Links                                   hazards.Links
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

// Template is a template and the file that holds it.
type Template struct {
	File string
	document.Value
}

// Arguments is what a deployment is given besides its template. Each part may be absent.
type Arguments struct {
	// File is a parameter file. Values, as given on a command line, override it.
	File   document.Value
	Values map[string]string
	// Library holds the templates that links may lead to.
	Library Library
}

// Evaluate reads a template. Parameters that are not given take their defaults.
func Evaluate(template Template, arguments Arguments) Deployment {
	d := Deployment{File: template.File}
	s := newScope().nested(template.Value, arguments.File.Get("parameters"))
	s.override(arguments.Values)
	d.resources(s, template.Get("resources"), parentContext{files: []string{template.File}, library: arguments.Library})
	return d
}

// Body reads the body of a single PUT of a network.
func Body(body document.Value, put Put) Deployment {
	put.Line = body.Line()
	newScope().subnets(body.Get("properties"), &put.NetworkPut)
	return Deployment{File: put.File, Puts: []Put{put}}
}

// SubnetBody reads the body of a single PUT of a subnet.
func SubnetBody(name string, body document.Value) (put hazards.NetworkPut) {
	put.Add(name, links(newScope().evaluate(body.Get("properties"))))
	return put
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
type parentContext struct {
	network, group, condition string
	// files are the templates on the way to the resource. The last one holds it.
	files   []string
	library Library
}

func (at parentContext) source(v document.Value) hazards.Source {
	return hazards.Source{File: at.files[len(at.files)-1], Line: v.Line()}
}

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
			put := Put{Source: at.source(name), Network: inherited.network, Computed: inherited.network != name.Text(), ResourceGroup: at.group, Condition: at.condition}
			put.APIVersion = text(s.evaluate(resource.Get("apiVersion")))
			s.subnets(properties, &put.NetworkPut)
			d.Puts = append(d.Puts, put)
		}
		d.resources(s, resource.Get("resources"), inherited)
	case kind == "microsoft.resources/deployments":
		d.deployment(s, resource, at, deployed)
	case !deployed:
	case kind == networkType+"/subnets" || kind == "subnets" && at.network != "":
		network, subnet, qualified := strings.Cut(text(s.evaluate(name)), "/")
		if !qualified {
			network, subnet = cmp.Or(at.network, network), network
		}
		d.Subnets = append(d.Subnets, Subnet{at.source(name), network, subnet, at.group, at.condition, links(s.evaluate(properties))})
	case kind == "microsoft.containerservice/managedclusters" || kind == "microsoft.containerservice/managedclusters/agentpools":
		d.Clusters = append(d.Clusters, at.source(name))
	}
}

// deployment reads a nested or a linked template.
func (d *Deployment) deployment(s *scope, resource document.Value, at parentContext, deployed bool) {
	properties := resource.Get("properties")
	template := properties.Get("template")
	inner := strings.EqualFold(properties.Get("expressionEvaluationOptions", "scope").Text(), "inner") || template.Get("languageVersion").IsSet()
	if template.Kind() != document.Object {
		linked, found := at.library.find(s, properties.Get("templateLink"), at.source(resource).File)
		if !found || slices.Contains(at.files, linked.File) || properties.Get("parametersLink").IsSet() || !s.spend(100) {
			if deployed {
				d.Links = append(d.Links, at.source(resource.Get("name")))
			}
			return
		}
		d.Linked = append(d.Linked, linked.File)
		template, inner, at.files = linked.Value, true, append(slices.Clip(at.files), linked.File)
	}
	if !deployed {
		return
	}
	at.group = cmp.Or(text(s.evaluate(resource.Get("resourceGroup"))), at.group)
	if inner {
		s = s.nested(template, properties.Get("parameters"))
	}
	d.resources(s, template.Get("resources"), at)
}

// subnets adds the subnets in a network's properties to put. A list that cannot be
// evaluated is added as one unresolved name.
func (s *scope) subnets(properties document.Value, put *hazards.NetworkPut) {
	listed, written := s.field(properties, "subnets")
	if properties.Kind() == document.String {
		whole := s.evaluate(properties)
		if fields, ok := whole.(object); ok {
			listed, written = fields["subnets"]
		} else {
			listed, written = text(whole), true
		}
	}
	// What Azure makes of a null list is not documented. Treat it as omitted.
	if put.Omitted = !written || listed == nil; put.Omitted {
		return
	}
	items, ok := listed.([]any)
	if !ok {
		put.Add(unresolved(text(listed)), hazards.Links{})
	}
	for _, item := range items {
		name := text(member(item, "name"))
		if id, ok := member(item, "id").(string); ok && IsUnresolved(name) {
			name = cmp.Or(hazards.Segment(id, "subnets"), name)
		}
		put.Add(name, links(member(item, "properties")))
	}
}

// links reads the associations in a subnet's properties.
func links(properties any) (found hazards.Links) {
	fields, known := properties.(object)
	for kind := range found {
		switch link := fields[strings.ToLower(hazards.Association(kind).Property())].(type) {
		case object:
			found[kind] = text(link["id"])
		case nil:
			if !known {
				found[kind] = hazards.UnknownLink
			}
		default:
			found[kind] = hazards.UnknownLink
		}
	}
	return found
}
