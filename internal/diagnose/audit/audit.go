// Package audit applies the rules of relapse check to an inventory. It turns
// what the detectors found, and what they could not check, into a report with a fix
// for each entry.
package audit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/diagnose/inventory"
	"github.com/relapse/relapse/internal/text/plaintext"
)

// Rule names a rule.
type Rule string

// The rules.
const (
	PoolNodeDrift       Rule = "pool-node-drift"
	OrphanDisk          Rule = "orphan-disk"
	AffectedVersion     Rule = "affected-version"
	CAPISelector        Rule = "capi-selector"
	CAPIWebhookMissing  Rule = "capi-webhook-missing"
	SubnetDropped       Rule = "subnet-dropped"
	StartupTaint        Rule = "startup-taint"
	BootstrapToleration Rule = "bootstrap-toleration"
	StuckDisk           Rule = "stuck-disk"
	SubnetStripped      Rule = "subnet-stripped"
	WebhookDeadlock     Rule = "webhook-deadlock"
)

// Input is reported in place of a rule when unused input could have affected any rule.
const Input Rule = "input"

// Scenario names the catalog scenario that reproduces what the rule finds. A kind of
// finding that has a scenario of its own names that one instead.
func (r Rule) Scenario() string {
	return map[Rule]string{
		PoolNodeDrift:       "nodes-missing-pool-labels",
		OrphanDisk:          "disks-stale-attach-list",
		AffectedVersion:     "disks-stale-attach-list",
		CAPISelector:        "capi-set-name-selector",
		CAPIWebhookMissing:  "capi-missing-webhook",
		SubnetDropped:       "network-scale-drops-subnets",
		StartupTaint:        "nodes-cilium-startup-taint",
		BootstrapToleration: "nodes-bootstrap-tolerations",
		SubnetStripped:      "network-apply-drops-route-table",
	}[r]
}

// Severity is Error if the harm has happened or is certain, and Warning if it is possible.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Place is a line of the input, where there is one.
type Place struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// Finding is one hazard on one object.
type Finding struct {
	Rule     Rule     `json:"rule"`
	Severity Severity `json:"severity"`
	Object   string   `json:"object"`
	Message  string   `json:"message"`
	Fix      string   `json:"fix"`
	Scenario string   `json:"scenario"`
	Place
}

// Unchecked is something that could not be judged.
type Unchecked struct {
	// Rule is empty for a file that could not be read at all.
	Rule   Rule   `json:"rule,omitempty"`
	Object string `json:"object"`
	Reason string `json:"reason"`
	// Supply is the extra input needed to check it, if there is any.
	Supply string `json:"supply,omitempty"`
	Place
}

// Report is the outcome of a check.
type Report struct {
	Findings   []Finding   `json:"findings"`
	NotChecked []Unchecked `json:"notChecked"`
	// Judged counts, by rule, the objects on which it reached a verdict.
	Judged map[Rule]int `json:"judged"`
	Files  Files        `json:"files"`

	// selfConsistent says that a template drops none of its own subnets. That is a verdict
	// on the input, although the network is not judged without its present state.
	selfConsistent bool
}

// Files counts the input's files by what became of them.
type Files struct {
	Read       int `json:"read"`
	PassedOver int `json:"passedOver"`
	Unreadable int `json:"unreadable"`
}

// newAuditor starts a report with the files that were of no use.
func newAuditor(inv *inventory.Inventory, unreadable []inventory.Unreadable) *auditor {
	a := &auditor{Inventory: inv, report: Report{
		Findings: []Finding{}, NotChecked: []Unchecked{}, Judged: map[Rule]int{},
		Files: Files{inv.Read, inv.PassedOver, len(unreadable)},
	}}
	for _, u := range unreadable {
		a.skip("", u.Source, "this file", u.Reason, "")
	}
	// If no file was recognised, the report already says that there is no verdict.
	if inv.Read > 0 {
		for _, file := range inv.Unrecognised {
			a.skip(Input, hazards.Source{File: file}, "file "+file, "it is empty, or holds nothing that a rule reads", "the file again, if the command that wrote it failed")
		}
	}
	return a
}

// Run applies every rule.
func Run(inv *inventory.Inventory, unreadable []inventory.Unreadable) Report {
	a := newAuditor(inv, unreadable)
	a.gaps()
	a.drift()
	a.disks()
	a.versions()
	a.selectors()
	a.capiWebhooks()
	a.subnets()
	a.failedScales()
	a.startupTaints()
	a.tolerations()
	a.deadlocks()
	return a.finish()
}

func (a *auditor) finish() Report {
	// The same object may come in twice, as from az aks show and az aks nodepool list.
	r := a.report
	r.Findings = unique(r.Findings, func(f Finding) Finding { f.Place = Place{}; return f })
	r.NotChecked = unique(r.NotChecked, func(u Unchecked) Unchecked { u.Line = 0; return u })
	slices.SortStableFunc(r.Findings, func(x, y Finding) int {
		return cmp.Or(cmp.Compare(x.Severity, y.Severity), cmp.Compare(x.File, y.File), cmp.Compare(x.Line, y.Line))
	})
	return r
}

func unique[T comparable](items []T, key func(T) T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		repeated := seen[key(item)]
		seen[key(item)] = true
		return repeated
	})
}

// The exit codes of relapse check.
const (
	ExitClean      = 0
	ExitFindings   = 1
	ExitUnreadable = 2
	ExitNoVerdict  = 3
)

// ExitCode sums the report up. Under strict, a warning or an unchecked entry is a finding.
func (r Report) ExitCode(strict bool) int {
	switch {
	case r.Files.Unreadable > 0:
		return ExitUnreadable
	case r.count(Error) > 0 || strict && len(r.Findings)+len(r.NotChecked) > 0:
		return ExitFindings
	case !r.hasVerdict():
		return ExitNoVerdict
	}
	return ExitClean
}

// hasVerdict reports whether any rule checked anything. An unaffected version number
// is not enough while something else is unchecked: nearly every input has one, so
// incomplete input would look clean.
func (r Report) hasVerdict() bool {
	for rule := range r.Judged {
		if rule != AffectedVersion || len(r.NotChecked) == 0 {
			return true
		}
	}
	return len(r.Findings) > 0 || r.selfConsistent
}

func (r Report) count(severity Severity) int {
	n := 0
	for _, f := range r.Findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}

type auditor struct {
	*inventory.Inventory
	report Report
}

func (a *auditor) judged(rule Rule) { a.report.Judged[rule]++ }

func (a *auditor) find(rule Rule, severity Severity, at hazards.Source, object, message, fix string) {
	a.add(Finding{rule, severity, object, message, fix, rule.Scenario(), Place(at)})
}

func (a *auditor) add(f Finding) { a.report.Findings = append(a.report.Findings, f) }

func (a *auditor) skip(rule Rule, at hazards.Source, object, reason, supply string) {
	a.report.NotChecked = append(a.report.NotChecked, Unchecked{rule, object, reason, supply, Place(at)})
}

// gaps reports each missing input as not checked, under the rule that needs it most.
func (a *auditor) gaps() {
	needs := map[string]Rule{
		"Node": PoolNodeDrift, inventory.AgentPools: PoolNodeDrift, inventory.ManagedClusters: PoolNodeDrift,
		"Pod": OrphanDisk, "PersistentVolume": OrphanDisk, "VolumeAttachment": OrphanDisk, inventory.Instances: OrphanDisk, inventory.Disks: OrphanDisk,
		hazards.MachineSet: CAPISelector, hazards.MachineDeployment: CAPISelector, "Cluster": CAPISelector,
		"MutatingWebhookConfiguration": StartupTaint, "ModRule": StartupTaint,
		inventory.Networks: SubnetDropped, "Version": AffectedVersion, inventory.Manifests: Input,
		"Namespace": WebhookDeadlock, inventory.NodePools: PoolNodeDrift, string(hazards.FromCAPZ): PoolNodeDrift,
	}
	for _, gap := range a.Gaps {
		a.skip(cmp.Or(needs[gap.Kind], BootstrapToleration), gap.Source, gap.Kind, gap.Why, gap.Supply)
	}
}

// object names a Kubernetes object, as in "Deployment kube-system/coredns".
func object(kind, namespace, name string) string {
	if namespace != "" {
		name = namespace + "/" + name
	}
	return kind + " " + name
}

// firstFew lists the first few names.
func firstFew(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:shown], ", ") + " and " + plaintext.Count(len(names)-shown, "other")
}

// groups collects names by key, so that a thousand objects with one problem make one entry.
type groups[K comparable] struct {
	order []K
	first map[K]hazards.Source
	names map[K][]string
}

func (g *groups[K]) add(key K, at hazards.Source, name string) {
	if g.names == nil {
		g.first, g.names = map[K]hazards.Source{}, map[K][]string{}
	}
	if g.names[key] == nil {
		g.order, g.first[key] = append(g.order, key), at
	}
	g.names[key] = append(g.names[key], name)
}

// missingInput is why something was not checked, and the input needed to check it.
type missingInput struct{ reason, supply string }

func (a *auditor) skipAll(rule Rule, kind string, g groups[missingInput]) {
	for _, key := range g.order {
		a.skip(rule, g.first[key], kind+" "+firstFew(g.names[key]), key.reason, key.supply)
	}
}
