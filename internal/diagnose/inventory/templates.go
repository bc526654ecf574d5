package inventory

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/aztemplate"
	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

// Deployments evaluates each template: once for each of its parameter files, or with its
// defaults where it has none. One that another links to is evaluated only as part of
// that one. Single PUTs come last.
func (inv *Inventory) Deployments() []aztemplate.Deployment {
	given := make([][]document.Value, len(inv.templates))
	for _, parameters := range inv.parameters {
		for _, i := range inv.templatesFor(parameters) {
			given[i] = append(given[i], parameters.Value)
		}
	}
	library := aztemplate.NewLibrary(inv.templates)
	var deployments []aztemplate.Deployment
	for i, template := range inv.templates {
		if len(given[i]) == 0 {
			given[i] = []document.Value{{}}
		}
		for _, parameters := range given[i] {
			deployments = append(deployments, aztemplate.Evaluate(template, aztemplate.Arguments{File: parameters, Values: inv.Parameters, Library: library}))
		}
	}
	return append(withoutLinked(deployments), inv.puts...)
}

// withoutLinked keeps templates that link to each other in a circle, since nothing else covers them.
func withoutLinked(deployments []aztemplate.Deployment) []aztemplate.Deployment {
	linked, covered := map[string]bool{}, map[string]bool{}
	for _, d := range deployments {
		for _, file := range d.Linked {
			linked[file] = true
		}
	}
	for _, d := range deployments {
		for _, file := range d.Linked {
			covered[file] = covered[file] || !linked[d.File]
		}
	}
	return slices.DeleteFunc(deployments, func(d aztemplate.Deployment) bool { return covered[d.File] })
}

// UndeclaredParameters lists the names in Parameters that no template declares.
func (inv *Inventory) UndeclaredParameters() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(inv.Parameters)), func(name string) bool {
		return slices.ContainsFunc(inv.templates, func(t aztemplate.Template) bool { return t.Get("parameters", name).Exists() })
	})
}

// UnusedParameters lists the parameter files that fit no template.
func (inv *Inventory) UnusedParameters() []hazards.Source {
	var unused []hazards.Source
	for _, parameters := range inv.parameters {
		if len(inv.templatesFor(parameters)) == 0 {
			unused = append(unused, hazards.Source{File: parameters.file, Line: parameters.Line()})
		}
	}
	return unused
}

// templatesFor finds the templates that declare a file's parameters, and among
// several prefers those beside it, then those named like it.
func (inv *Inventory) templatesFor(parameters fileValue) []int {
	var found []int
	for i, template := range inv.templates {
		if aztemplate.Fits(template.Value, parameters.Value) {
			found = append(found, i)
		}
	}
	stem := func(path string) string {
		name, _, _ := strings.Cut(filepath.Base(path), ".")
		return name
	}
	for _, part := range []func(string) string{filepath.Dir, stem} {
		closer := slices.DeleteFunc(slices.Clone(found), func(i int) bool { return part(inv.templates[i].File) != part(parameters.file) })
		if len(closer) > 0 {
			found = closer
		}
	}
	return found
}
