package hunt

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/hunt/oracle"
	"github.com/relapse/relapse/internal/hunt/plan"
	"github.com/relapse/relapse/internal/hunt/report"
	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// replayMargin widens each window of a finding, for a control plane that has just
// started and for a machine that is slower than this one.
const replayMargin = 1500 * time.Millisecond

// phases is the lists of steps of a finding.
type phases struct{ setup, fault, exercise []yamlfile.Node }

// phasesOf lays out a suspect's case, under its own plan or under none.
func (h *Hunt) phasesOf(s *suspect, p *plan.Plan, restart bool) phases {
	script := script{h.workload.only(s.Steps), h.subjects, pick(h.windows, s.Steps), p}
	for i := range script.windows {
		script.windows[i] += replayMargin
	}
	setup := slices.Concat(script.once, script.stages[0].steps, script.stages[0].waits)
	if h.addsKinds.Load() {
		setup = append(setup, restarts([]string{programs.ControllerManager})...) // so that its garbage collector knows them
	}
	if len(setup) > 0 {
		setup = append(setup, script.quiet(script.windows[0])...)
	}
	steps := script.exercise()
	switch {
	case s.followsRestart():
		// The check is to see only what follows the restart.
		all := phases{setup: slices.Concat(setup, steps), exercise: script.quiet(script.windows[len(s.Steps)])}
		if restart {
			all.fault = restarts(h.subjects)
		}
		return all
	case p == nil:
		return phases{setup: setup, exercise: steps}
	}
	begins := asJSON(script.beginFault())
	split := slices.IndexFunc(steps, func(n yamlfile.Node) bool { return asJSON(n) == begins }) + 1
	return phases{setup, steps[:split], steps[split:]}
}

// withoutFault returns a finding less its fault, or nil if it has none.
func (h *Hunt) withoutFault(s *suspect, finding *scenario.Scenario) *scenario.Scenario {
	if finding.Canary() {
		return nil
	}
	all, without := h.phasesOf(s, nil, s.Plan != nil), *h.job.Scenario
	without.Name, without.Expect, without.Keep, without.Guard, without.Control = finding.Name, finding.Expect, nil, nil, finding.Control
	without.Setup, without.Fault, without.Exercise = all.setup, all.fault, all.exercise
	if s.symptoms.Lead().Own != "" {
		without.Expect = []yamlfile.Node{h.checkOf(s.symptoms.Lead())} // its files are the input's
	}
	return &without
}

// writeScenario writes a suspect into a folder with a copy of the input's files, and returns the folder.
func (h *Hunt) writeScenario(s *suspect, f *report.Finding) (string, error) {
	f.Name = h.freeName(f.Oracle)
	f.Scenario = path.Join(report.Folder(report.Suspect), f.Name, scenario.FileName)
	folder := filepath.Join(h.settings.Out, path.Dir(f.Scenario))
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	document, err := copyInputs(h.job.Scenario, h.document(s, *f), folder, h.settings.Out)
	if err != nil {
		return "", fmt.Errorf("copy the scenario's files: %w", err)
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(withoutAnchors(document)); err != nil {
		return "", err
	}
	return folder, errors.Join(os.WriteFile(filepath.Join(folder, scenario.FileName), text.Bytes(), 0o644), h.writeSummary(folder, *f))
}

// withoutAnchors returns a copy of a document whose aliases have been written out, each with its anchor.
func withoutAnchors(n *yaml.Node) *yaml.Node {
	n = new(*n)
	n.Anchor, n.Content = "", slices.Clone(n.Content)
	for i, child := range n.Content {
		n.Content[i] = withoutAnchors(child)
	}
	return n
}

// freeName never takes the folder of something else.
func (h *Hunt) freeName(oracle string) string {
	base := fmt.Sprintf("%.70s-%s", h.job.Scenario.Name, oracle)
	for n, name := 2, base; ; n, name = n+1, fmt.Sprintf("%s-%d", base, n) {
		taken := func(verdict report.Outcome) bool {
			return exists(filepath.Join(h.settings.Out, report.Folder(verdict), name))
		}
		if !slices.ContainsFunc([]report.Outcome{report.Suspect, report.Confirmed, report.Flaky}, taken) {
			return name
		}
	}
}

// document is the input with the steps and the check of a suspect in place of its own.
func (h *Hunt) document(s *suspect, f report.Finding) *yaml.Node {
	input, all := h.job.Scenario, h.phasesOf(s, s.Plan, true)
	kept := func(key string) yamlfile.Node {
		n, _ := input.Document.Get(key)
		return n
	}
	kubernetes := kept("kubernetes")
	if version := h.job.Kubernetes; version != "" && kubernetes.IsNull() {
		kubernetes = flow(mapping("version", version))
	} else if version != "" {
		kubernetes = withField(kubernetes, "version", version)
	}
	subject, control := h.subjects[0], ""
	if s.Plan != nil {
		subject = s.Plan.Client
	}
	if len(all.fault) > 0 {
		control = scenario.None
	}
	return mapping(
		"apiVersion", input.APIVersion, "kind", input.Kind, "name", f.Name, "summary", h.short(f.Title), "labels", kept("labels"), "subject", subject,
		"needs", kept("needs"), "params", h.params(), "kubernetes", kubernetes, "components", kept("components"), "maxObjects", kept("maxObjects"),
		"control", control, "setup", all.setup, "fault", all.fault, "exercise", all.exercise, "expect", []yamlfile.Node{h.checkOf(s.symptoms.Lead())},
	).Node
}

// params makes defaults of what --set has given, so that the finding replays with no flags. A secret is not written down.
func (h *Hunt) params() yamlfile.Node {
	input := h.job.Scenario
	values := map[string]string{}
	maps.Copy(values, input.Params)
	for name, value := range h.job.Set {
		if redact.NameSaysSecret(name) || h.engine.Secrets.String(value) != value {
			continue
		}
		// A checkout that --set names starts at the caller's folder.
		if values[name] = value; value != input.Params[name] && isCheckout(value) {
			values[name], _ = filepath.Abs(value) // it has just been read
		}
	}
	if len(values) == 0 {
		return yamlfile.Node{}
	}
	return yamlfile.Node{Node: nodeOf(values)}
}

func (h *Hunt) checkOf(s oracle.Symptom) yamlfile.Node {
	if s.Own != "" {
		return h.ownCheck(s.Own)
	}
	c := s.Check
	text := func(text string) string { return literal(h.engine.Secrets.String(text)) }
	selection := func(of oracle.Selection) yamlfile.Node {
		of.Name, of.Namespace = literal(of.Name), literal(of.Namespace)
		return flow(yamlfile.Node{Node: nodeOf(of)})
	}
	var with yamlfile.Node
	if c.Targets != nil {
		with = mapping("targets", selection(*c.Targets))
	}
	fields := []any{"of", selection(c.Of), "with", with, "all", text(c.All), "describe", text(c.Describe), "mayBeEmpty", true}
	if !c.Always {
		return mapping("name", text(c.Name), "eventually", mapping(append(fields, "baseline", false, "within", replayPatience, "for", 2*time.Second)...))
	}
	window := 3 * time.Second
	if s.Repeats() {
		window = replayPatience // time for the repeats to add up
	}
	return mapping("name", text(c.Name), "always", mapping(append(fields, "for", window)...))
}

// ownCheck returns a check of the input, which was written for a scenario with no baseline.
func (h *Hunt) ownCheck(name string) yamlfile.Node {
	input := h.job.Scenario
	nodes := slices.Concat(input.Expect, input.Keep)
	// A name may hold a param, so it is the bound checks that are searched. They are in the same order.
	at := 0
	if script, err := input.Bind(input.ArmParams(h.job.Set, true), scenario.Place{Namespace: "namespace", Seed: h.job.Seed}, true); err == nil {
		for i, check := range slices.Concat(script.Expect, script.Keep) {
			if check.Name == name {
				at = i
			}
		}
	}
	if eventually, ok := nodes[at].Get("eventually"); ok {
		return withField(nodes[at], "eventually", withField(eventually, "baseline", false))
	}
	return nodes[at]
}
