package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/relapse/relapse/internal/component/kubebuilder"
	"github.com/relapse/relapse/internal/experiment/scenario"
)

//go:embed new_controller.yaml
var controllerStarter string

var notInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// componentName names a project after its folder.
func componentName(project string) string {
	absolute, _ := filepath.Abs(project) // Inspect reports a folder that cannot be found
	return cmp.Or(strings.Trim(notInName.ReplaceAllString(filepath.Base(absolute), "-"), "._-"), "controller")
}

// controllerScenario returns the files of a scenario in dir for a kubebuilder project.
func controllerScenario(projectDir, dir string, warnings io.Writer) (map[string]string, error) {
	project, err := kubebuilder.Inspect(projectDir)
	if err != nil {
		return nil, err
	}
	for _, warning := range project.Warnings {
		fmt.Fprintln(warnings, "note:", warning)
	}
	source, err := relativeTo(dir, projectDir)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	err = template.Must(template.New("").Delims("[[", "]]").Funcs(template.FuncMap{"yaml": inlineYAML}).Parse(controllerStarter)).Execute(&text, struct {
		*kubebuilder.Project
		Name, Component, Source string
	}{project, filepath.Base(dir), componentName(projectDir), source})
	if err != nil {
		return nil, err
	}
	var samples []string
	for _, sample := range project.Samples {
		document, err := kubeyaml.Marshal(sample.Object)
		if err != nil {
			return nil, err
		}
		samples = append(samples, strings.ReplaceAll(string(document), "${{", "$${{"))
	}
	return map[string]string{scenario.FileName: text.String(), "samples.yaml": strings.Join(samples, "---\n")}, nil
}

// relativeTo returns the way from dir to target, so that both can move together.
func relativeTo(dir, target string) (string, error) {
	from, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	to, err := filepath.Abs(target)
	if err != nil {
		return "", err
	}
	return filepath.Rel(from, to)
}

// inlineYAML writes a value on one line, with quotes only where it needs them.
func inlineYAML(value any) (string, error) {
	var node yaml.Node
	if err := node.Encode(value); err != nil {
		return "", err
	}
	if node.Kind != yaml.ScalarNode {
		node.Style = yaml.FlowStyle
	}
	text, err := yaml.Marshal(&node)
	return strings.TrimSpace(string(text)), err
}
