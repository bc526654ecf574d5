package gate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/relapse/relapse/internal/results/evidence"
	"github.com/relapse/relapse/reports"
)

const (
	anywhere   = "require: [{scenarios: [nodes-*]}]\n"
	twoRegions = "require: [{scenarios: [nodes-*], targets: [aks], regions: [se, uk]}]\n"
	fivePct    = "require: [{scenarios: [nodes-*], maxFailureRate: 0.05}]\n"
	allTests   = "require: [{tests: ['*']}]\n"
	old        = 49 * time.Hour
)

func TestMissingEvidenceBlocks(t *testing.T) {
	check(t, []example{
		{"all there", twoRegions, runs{run("a", held(1, "se"), held(1, "uk"))}, 0, "passes: 2 met"},
		{"nothing at all", twoRegions, nil, 1, "matches nothing"},
		{"a region", twoRegions, runs{run("a", held(1, "se"))}, 1, "BLOCKED +nodes-a on aks in uk: missing"},
		{"one scenario in a region", twoRegions, runs{run("a", held(1, "se"), held(1, "uk"), held(1, "se", named("nodes-b")))}, 1, "nodes-b on aks in uk: missing"},
		{"a target", twoRegions, runs{run("a", held(1, "se", on("local")), held(1, "uk", on("local")))}, 2, "on aks in se: missing"},
		{"a named scenario", "require: [{scenarios: [nodes-a, nodes-z]}]", runs{run("a", held(1, "se"))}, 1, "nodes-z: missing"},
		{"one glob of two", "require: [{scenarios: [nodes-*, disks-*]}]", runs{run("a", held(1, "se"))}, 1, `"disks-\*".*matches nothing`},
		{"a region glob", "require: [{scenarios: [nodes-*], regions: [s*, us*]}]", runs{run("a", held(1, "se"))}, 1, `in us\*: missing`},
		{"a region that another scenario has", "require: [{scenarios: [nodes-*], regions: ['*']}]", runs{run("a", held(1, "se"), held(1, "uk", named("nodes-b")))}, 2, "nodes-a in uk: missing"},
		{"too few runs", "require: [{scenarios: [nodes-a], minRuns: 3}]", runs{run("a", held(2, "se"))}, 1, "minRuns is 3: 1 more"},
		{"regions are not pooled", "require: [{scenarios: [nodes-a], minRuns: 2}]", runs{run("a", held(1, "se"), held(1, "uk"))}, 2, ""},
		{"runs add up", "require: [{scenarios: [nodes-a], minRuns: 3}]", runs{run("a", held(2, "se")), run("b", held(1, "se"))}, 0, "3 clean runs"},
		{"an empty run", anywhere, runs{run("a", held(1, "se")), run("b")}, 1, "run b: missing"},
		{"every rule counts", "require: [{scenarios: [nodes-a]}, {tests: ['*']}]", runs{run("a", held(1, "se"))}, 1, "matches nothing among the JUnit"},
	})
}

func TestRunsThatAreNotWholeBlock(t *testing.T) {
	first, second := shard(0, 2, run("a", held(1, "se"))), shard(1, 2, run("b", held(1, "uk")))
	interrupted := with(run("i", held(1, "se")), func(r *reports.Run) { r.Interrupted = true })
	check(t, []example{
		{"both shards", anywhere, runs{first, second}, 0, ""},
		{"both, under one id", anywhere, runs{first, shard(1, 2, run("a", held(1, "uk")))}, 0, ""},
		{"a shard without work", anywhere, runs{first, shard(1, 2, run("b"))}, 0, ""},
		{"a missing shard", anywhere, runs{first}, 1, "missing shard 1/2"},
		{"one shard twice", anywhere, runs{first, shard(0, 2, run("b", held(1, "se")))}, 1, "missing shard 1/2"},
		{"missing from a merged record", anywhere, runs{reports.Merge(first, run("c", held(1, "uk")))}, 1, "missing shard 1/2"},
		{"a stale shard", anywhere, runs{first, aged(old, shard(1, 2, run("b", held(1, "se"))))}, 1, "missing shard 1/2"},
		{"another night's shard", anywhere, runs{tagged("night", "2", first), tagged("night", "1", second)}, 2, "missing shard"},
		{"another plan's shard", anywhere, runs{first, with(second, func(r *reports.Run) { r.Shard = &reports.Shard{Index: 1, Count: 2, Plan: "q"} })}, 2, "missing shard"},
		{"a billion shards", anywhere, runs{shard(0, 1e9, first)}, 1, "and 999999991 more"},
		{"interrupted", anywhere, runs{interrupted}, 1, "run i: it was interrupted"},
		{"interrupted long ago", anywhere, runs{aged(old, interrupted), run("a", held(1, "se"))}, 0, ""},
		{"a leak", anywhere, runs{with(run("a", held(1, "se")), func(r *reports.Run) { r.Errors = []string{"a group remains"} })}, 1, "a group remains"},
	})
}

func TestOnlyAFreshPassIsAPass(t *testing.T) {
	check(t, []example{
		{"regressed", anywhere, runs{run("a", some(1, "se", reports.Regressed))}, 1, "1 of 1 run failed; first failure: why"},
		{"error", anywhere, runs{run("a", held(1, "se"), some(1, "se", reports.Error))}, 1, "1 of 2 runs failed"},
		{"skipped", anywhere, runs{run("a", some(1, "se", reports.Skipped))}, 1, `is skipped \(why\)`},
		{"skipped among passes", fivePct, runs{run("a", held(200, "se"), some(1, "se", reports.Skipped))}, 1, "is skipped"},
		{"inconclusive among passes", fivePct, runs{run("a", held(200, "se"), some(1, "se", reports.Inconclusive))}, 1, "is inconclusive"},
		{"just fresh", anywhere, runs{aged(48*time.Hour, run("a", held(1, "se")))}, 0, ""},
		{"stale", anywhere, runs{aged(old, run("a", held(1, "se")))}, 1, `stale \(49h old, and maxAge is 48h\)`},
		{"stale, merged with fresh", twoRegions, runs{reports.Merge(aged(old, run("a", held(1, "se"))), run("b", held(1, "uk")))}, 1, "in se: .*stale"},
		{"a region that went quiet", anywhere, runs{aged(old, run("a", held(1, "se"))), run("b", held(1, "uk"))}, 1, "in se: .*stale"},
		{"a stale failure", anywhere, runs{aged(old, run("a", some(1, "se", reports.Regressed))), run("b", held(1, "se"))}, 0, "not counted: 1 result is stale"},
		{"a fast clock", anywhere, runs{aged(-time.Minute, run("a", held(1, "se")))}, 0, ""},
		{"from the future", anywhere, runs{aged(-time.Hour, run("a", held(1, "se"))), run("b", held(1, "se"))}, 1, "dated in the future"},
		{"a pass on rerun", anywhere, runs{aged(2*time.Hour, run("a", some(1, "se", reports.Regressed))), run("b", held(1, "se"))}, 1, "1 of 2 runs failed"},
		{"a pass under the same id", anywhere, runs{run("a", held(1, "se")), run("a", some(1, "se", reports.Regressed))}, 1, "failed"},
		{"given twice", "require: [{scenarios: [nodes-a], minRuns: 2}]", runs{run("a", held(1, "se")), run("a", held(1, "se"))}, 1, "only 1 run"},
		{"a failure outside the rules", anywhere, runs{run("a", held(1, "se"), some(1, "se", reports.Error, named("other")))}, 0, "NOTE +no rule covers.*other"},
	})
}

func TestFailureRate(t *testing.T) {
	check(t, []example{
		{"59 clean", fivePct, runs{run("a", held(59, "se"))}, 0, "at most 4.95%"},
		{"58 clean", fivePct, runs{run("a", held(58, "se"))}, 1, "5.03%.* 1 more clean run needed"},
		{"1 in 93", fivePct, runs{run("a", held(92, "se"), some(1, "se", reports.Regressed))}, 0, ""},
		{"1 in 60", fivePct, runs{run("a", held(59, "se"), some(1, "se", reports.Error))}, 1, "33 more clean runs needed"},
		{"a bad region", anywhere, runs{run("a", held(20, "se"), some(10, "se", reports.Regressed), held(30, "uk"), held(30, "us"))}, 1, "REGION +se is worse.*10 of 30.*0 of 60.*3 comparisons"},
		{"bad luck", anywhere, runs{run("a", held(29, "se"), some(1, "se", reports.Regressed), held(30, "uk"))}, 1, "first failure: why\nThe gate blocks"},
	})
}

func TestSimulatedAzure(t *testing.T) {
	const aks = "require: [{scenarios: [nodes-a], targets: [aks]%s}]\n"
	emulated := runs{run("a", held(1, "se", emulator))}
	check(t, []example{
		{"for aks", fmt.Sprintf(aks, ""), emulated, 1, "simulated Azure.*allowSimulated"},
		{"for any target", anywhere, emulated, 1, "simulated"},
		{"for existing", anywhere, runs{run("a", held(1, "se", emulator, on("existing")))}, 1, "simulated"},
		{"towards minRuns", fmt.Sprintf(aks, ", minRuns: 2"), append(runs{run("b", held(1, "se"))}, emulated...), 1, "only 1 run"},
		{"allowed by the rule", fmt.Sprintf(aks, ", allowSimulated: true"), emulated, 0, ""},
		{"allowed by the policy", "allowSimulated: true\n" + fmt.Sprintf(aks, ""), emulated, 0, ""},
		{"for local", anywhere, runs{run("a", held(1, "se", emulator, on("local")))}, 0, ""},
	})
}

func TestMatch(t *testing.T) {
	match := func(m string) string { return "require: [{scenarios: [nodes-*], match: {" + m + "}}]" }
	version := match(`components: {kube-apiserver: "v1.34.*"}`)
	today := runs{tagged("build", "7", run("a", held(1, "se")))}
	check(t, []example{
		{"all agree", match(`components: {kube-apiserver: "v1.34.*"}, meta: {build: 7}, params: {tier: gold}, digest: ab*, controlled: true`), today, 0, ""},
		{"another version's pass", version, runs{run("a", held(1, "se", older))}, 1, `kube-apiserver is "v1.33.9"`},
		{"another version's failure", version, append(runs{shard(0, 2, run("b", some(1, "se", reports.Regressed, older)))}, today...), 0, "not counted"},
		{"a scenario that only another version ran", version, append(runs{run("b", held(1, "se", older, named("nodes-b")))}, today...), 1, "nodes-b.*no result counts"},
		{"an error before any version was known", version, append(runs{run("b", some(1, "se", reports.Error, func(r *reports.Result) { r.Components = nil }))}, today...), 1, "failed"},
		{"an error before this version was known", version, append(runs{run("b", some(1, "se", reports.Error, func(r *reports.Result) { r.Components = r.Components[1:] }))}, today...), 1, "failed"},
		{"inconclusive, of no version", version, append(runs{run("b", some(1, "se", reports.Inconclusive, func(r *reports.Result) { r.Components = nil }))}, today...), 1, "inconclusive"},
		{"a pass without the component", match("components: {cluster-api: '*'}"), today, 1, "no component cluster-api"},
		{"another build", match("meta: {build: 8}"), today, 1, `meta build is "7"`},
		{"another build, merged", match("meta: {build: 7}"), runs{reports.Merge(today[0], tagged("build", "6", run("b", some(1, "se", reports.Regressed))))}, 0, "1 clean run"},
		{"another param", match("params: {tier: silver}"), today, 1, "param tier"},
		{"another guard", match("digest: [def]"), today, 1, `digest is "abc"`},
		{"no control", match("controlled: true"), runs{run("a", held(1, "se", func(r *reports.Result) { r.Controlled = false }))}, 1, "controlled is false"},
	})
}

func TestWaivers(t *testing.T) {
	waive := func(fields, expires string) string {
		return twoRegions + "waivers: [{" + fields + ", reason: ticket 42, expires: " + expires + "}]"
	}
	failing, clean := runs{run("a", some(1, "se", reports.Regressed), held(1, "uk"))}, runs{run("a", held(1, "se"), held(1, "uk"))}
	check(t, []example{
		{"on its last day", waive("scenario: nodes-a, region: se", "2026-12-25"), failing, 0, "WAIVED +nodes-a on aks in se: ticket 42"},
		{"for a region that is down", waive("scenario: '*', region: se", "2027-01-31"), runs{run("a", held(1, "uk"))}, 0, "1 waived"},
		{"expired", waive("scenario: nodes-a, region: se", "2026-12-24"), failing, 2, "expired on 2026-12-24"},
		{"expired and not needed", waive("scenario: nodes-a", "2026-12-25T07:00:00Z"), clean, 1, "expired"},
		{"not needed", waive("scenario: nodes-a", "2027-01-31"), clean, 0, "excused nothing"},
		{"for another region", waive("scenario: nodes-a, region: uk", "2027-01-31"), failing, 1, ""},
		{"for another target", waive("scenario: nodes-a, target: kind", "2027-01-31"), failing, 1, ""},
		{"for another scenario", waive("scenario: nodes-b", "2027-01-31"), failing, 1, ""},
		{"for tests", waive("test: '*'", "2027-01-31"), failing, 1, ""},
		{"for a region glob that matches nothing", "require: [{scenarios: [nodes-a], regions: [sw*]}]\nwaivers: [{scenario: nodes-a, reason: r, expires: 2027-01-31}]", clean, 1, "missing"},
		{"for a target glob that matches nothing", "require: [{scenarios: [nodes-a], targets: [k*]}]\nwaivers: [{scenario: nodes-a, reason: r, expires: 2027-01-31}]", clean, 1, "missing"},
		{"for a glob that matches nothing", waive("scenario: '*'", "2027-01-31"), nil, 1, "matches nothing"},
	})
}

func TestJUnitCases(t *testing.T) {
	check(t, []example{
		{"passed", allTests, runs{junitRun("a", "x", "passed", "y", "passed")}, 0, "2 of 2 tests passed"},
		{"anything else", allTests, runs{junitRun("a", "v", "passed", "w", "failed", "x", "error", "y", "skipped", "z", "flaky")}, 4, "pkg.z: .*only on a rerun"},
		{"a pass on rerun", allTests, runs{junitRun("a", "x", "failed", "x", "passed")}, 1, "1 of 2 runs failed"},
		{"stale", allTests, runs{aged(old, junitRun("a", "x", "passed"))}, 1, "stale"},
		{"in Tokyo's time", allTests, runs{aged(-9*time.Hour, junitRun("a", "x", "passed"))}, 0, ""},
		{"next week", allTests, runs{aged(-168*time.Hour, junitRun("a", "x", "passed"))}, 1, "future"},
		{"brackets and slashes", "require: [{tests: ['[sig-node]*', 'pkg.T?st*']}]", runs{junitRun("a", "[sig-node] a/b", "passed", "Test/c", "passed", "s", "failed")}, 0, "2 of 2"},
		{"waived", allTests + "waivers: [{test: y, reason: r, expires: 2027-01-01}]", runs{junitRun("a", "x", "passed", "y", "skipped")}, 0, "1 waived"},
	})
}

// The oracle is the plainest reading of the policy: every required cell has a
// fresh result, and all of its fresh results held.
func TestPassesExactlyWhenEveryCellIsClean(t *testing.T) {
	policy, err := load(t, header+"maxAge: 48h\n"+twoRegions)
	if err != nil {
		t.Fatal(err)
	}
	verdicts := []reports.Verdict{reports.Held, reports.Regressed, reports.Inconclusive, reports.Error, reports.Skipped}
	rapid.Check(t, func(t *rapid.T) {
		var all runs
		seen, dirty := map[string]bool{}, false
		for i := range rapid.IntRange(1, 6).Draw(t, "runs") {
			region, verdict := rapid.SampledFrom([]string{"se", "uk", "us"}).Draw(t, "region"), reports.Held
			if rapid.IntRange(0, 3).Draw(t, "odd") == 3 {
				verdict = rapid.SampledFrom(verdicts).Draw(t, "verdict")
			}
			age := rapid.SampledFrom([]time.Duration{0, time.Hour, old}).Draw(t, "age")
			all = append(all, aged(age, run(fmt.Sprint(i), some(1, region, verdict))))
			if age != old && region != "us" {
				seen[region], dirty = true, dirty || verdict != reports.Held
			}
		}
		again := append(rapid.Permutation(all).Draw(t, "order"), reports.Merge(all...))
		if d := policy.Judge(evidence.Set{Run: reports.Merge(again...)}, now); d.Passed != (len(seen) == 2 && !dirty) {
			t.Fatal(d.Text())
		}
	})
}

func TestBadPoliciesNameThePlace(t *testing.T) {
	for text, want := range map[string]string{
		"require: []":                                                          "3:10: require has no rule",
		"require: [{}]":                                                        "either scenarios or tests",
		"maxAge: 0s\n" + anywhere:                                              "longer than 0",
		"maxAge: 48\n" + anywhere:                                              "3:9: expected a duration",
		"require: [{scenarios: a, region: b}]":                                 `did you mean "regions"`,
		"require: [{scenarios: a, regions: []}]":                               "regions is empty",
		"require: [{scenarios: a, minRuns: 0}]":                                "at least 1",
		"require: [{scenarios: a, maxFailureRate: 5}]":                         "such as 0.05",
		"require: [{scenarios: a, maxFailureRate: 0}]":                         "leave it out",
		"require: [{tests: a, regions: b}]":                                    "JUnit cases have no",
		anywhere + "waivers: [{scenario: a, reason: r}]":                       `missing field "expires"`,
		anywhere + "waivers: [{reason: r, expires: 2027-01-01}]":               "either scenario or test",
		anywhere + "waivers: [{scenario: a, reason: r, expires: 01/02/2027}]":  "not a date",
		anywhere + "waivers: [{scenario: a, reason: '', expires: 2027-01-01}]": "needs a reason",
	} {
		if _, err := load(t, header+text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestHostileTextStaysText(t *testing.T) {
	const hostile = "<script>|`x`\n\x1b[2J"
	d := Decision{Findings: []Finding{{Status: Blocked, Subject: hostile, Reason: hostile}}, Notes: []string{hostile}}
	if got := d.Markdown(); strings.Count(got, "&lt;script&gt;\\|\\`x\\`") != 3 || strings.Contains(got, "\x1b") {
		t.Errorf("got:\n%s", got)
	}
	if got := d.Text(); strings.Count(got, "\n") != 3 || strings.Contains(got, "\x1b") {
		t.Errorf("got %q", got)
	}
}

func TestBlankValuesAreRefused(t *testing.T) {
	for _, blank := range []string{"maxAge:", "    regions:", "    minRuns: null", "    match:", "    match: {meta: ~}", "    targets: [~]"} {
		_, err := load(t, header+"require:\n  - scenarios: [a]\n"+blank+"\n")
		if err == nil || !strings.Contains(err.Error(), "gate.yaml:5:") || !strings.Contains(err.Error(), "has no value") {
			t.Errorf("%s: %v", blank, err)
		}
	}
}
