package gate

import (
	"testing"

	"github.com/relapse/relapse/reports"
)

func at(version string) func(*reports.Result) {
	return func(r *reports.Result) {
		r.Variant, r.Components[0].Version = reports.Variant{"kubernetes": version}, "v"+version
	}
}

func TestEachVariantIsACell(t *testing.T) {
	matrix := runs{run("a", held(1, "se", at("1.34.3")), some(1, "se", reports.Regressed, at("1.32.3")))}
	rule := func(text string) string { return "require: [{scenarios: [nodes-a], " + text + "}]" }
	waiver := func(glob string) string {
		return anywhere + "waivers: [{scenario: nodes-a, variant: {kubernetes: '" + glob + "'}, reason: known, expires: 2027-01-31}]"
	}
	check(t, []example{
		{"one blocks", anywhere, matrix, 1, "MET +nodes-a on aks in se with kubernetes=1.34.3"},
		{"they are not pooled", rule("minRuns: 2"), runs{run("a", held(1, "se", at("1.34.3")), held(1, "se", at("1.33.4")))}, 2, "1 more"},
		{"a match picks one", rule("match: {variant: {kubernetes: '1.34.*'}}"), matrix, 0, "no rule covers these.*1.32.3"},
		{"so does a component", rule("match: {components: {kube-apiserver: 'v1.34.*'}}"), matrix, 0, "1 met"},
		{"one that did not run", rule("match: {variant: {kubernetes: '1.35.*'}}"), matrix, 1, `kubernetes=1.35.\*: missing: no result counts; 2 results`},
		{"waivers for others do not excuse it", rule("match: {variant: {kubernetes: 1.35.0}}") +
			"\nwaivers: [{scenario: nodes-a, variant: {kubernetes: '1.3?.3'}, reason: known, expires: 2027-01-31}]", matrix, 1, "kubernetes=1.35.0: missing"},
		{"a waiver for it", waiver("1.32.*"), matrix, 0, "1 waived"},
		{"a waiver for another", waiver("1.34.*"), matrix, 1, "kubernetes=1.34.. excused nothing"},
	})
}

func TestARuleMayDemandARealSubject(t *testing.T) {
	const policy = "require: [{scenarios: [nodes-a], match: {real: true}}]"
	subject := func(version string, isReal bool) func(*reports.Result) {
		return func(r *reports.Result) { r.Subject = &reports.Component{Name: "azure", Version: version, Real: isReal} }
	}
	check(t, []example{
		{"real", policy, runs{run("a", held(1, "se", subject("v1", true)))}, 0, ""},
		{"a model", policy, runs{run("a", held(1, "se", subject("emulator", false)))}, 1, "azure, is a model"},
		{"none", policy, runs{run("a", held(1, "se"))}, 1, "names no subject"},
		{"an early error counts", policy, runs{run("a", held(1, "se", subject("v1", true)), some(1, "se", reports.Error, subject("", false)))}, 1, "1 of 2"},
	})
}
