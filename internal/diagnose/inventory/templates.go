package inventory

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/aztemplate"
	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

// Deployments evaluates each template: once for each of its parameter files, or
// with its defaults where it has none. Single PUTs come last.
func (inv *Inventory) Deployments() []aztemplate.Deployment {
	given := make([][]document.Value, len(inv.templates))
	for _, parameters := range inv.parameters {
		for _, i := range inv.templatesFor(parameters) {
			given[i] = append(given[i], parameters.Value)
		}
	}
	var deployments []aztemplate.Deployment
	for i, template := range inv.templates {
		if len(given[i]) == 0 {
			given[i] = []document.Value{{}}
		}
		for _, parameters := range given[i] {
			d := aztemplate.Evaluate(template.Value, parameters)
			d.File = template.file
			deployments = append(deployments, d)
		}
	}
	return append(deployments, inv.puts...)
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
		closer := slices.DeleteFunc(slices.Clone(found), func(i int) bool { return part(inv.templates[i].file) != part(parameters.file) })
		if len(closer) > 0 {
			found = closer
		}
	}
	return found
}
