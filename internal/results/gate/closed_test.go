package gate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/results/evidence"
	"github.com/relapse/relapse/reports"
)

const (
	passingSuite = `<testsuite name="s"><testcase name="ok"/></testsuite>`
	failedResult = `{"scenario": "a", "verdict": "regressed"}`
	recordHeader = `"format": 1, "id": "b", "startedAt": "2026-12-25T07:00:00Z"`
	failedRecord = `{` + recordHeader + `, "results": [` + failedResult + `]}`
)

func save(t *testing.T, dir, name, text string, age time.Duration) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(path, now.Add(-age), now.Add(-age)); err != nil {
		t.Fatal(err)
	}
}

func decide(t *testing.T, policy, dir string) Decision {
	t.Helper()
	p, err := load(t, header+"maxAge: 48h\n"+policy)
	if err != nil {
		t.Fatal(err)
	}
	return p.Judge(evidence.Load([]string{dir}, nil), now)
}

// Each file lies beside one that would pass alone.
func TestWhatCannotBeAccountedForBlocks(t *testing.T) {
	const ginkgo = `<testsuite package="/src/up"><properties><property name="SuiteSucceeded" value="false"/>`
	const failure = `<testcase name="ok-too"><failure message="boom"/></testcase>`
	for text, says := range map[string]string{
		`<testsuite name="crashed" tests="12" errors="12"/>`:                                                "crashed.(suite): 1 of 1 run failed; first failure: the suite declares 12 failures",
		`<testsuite failures="2"><testcase name="other"><failure/></testcase></testsuite>`:                  "declares 2 failures, and its cases show 1",
		`<testsuites failures="1">` + passingSuite + `</testsuites>`:                                        "declares 1 failure",
		`<testsuite failures="many"><testcase name="ok"/></testsuite>`:                                      "not a whole number",
		`<testsuite status="failed"><testcase name="ok"/></testsuite>`:                                      "did not succeed",
		ginkgo + `</properties></testsuite>`:                                                                "did not succeed",
		ginkgo + `<property name="SpecialSuiteFailureReason" value="no compile"/></properties></testsuite>`: "/src/up.(suite): 1 of 1 run failed; first failure: no compile",
		`<testsuites><testsuites><testsuite>` + failure + `</testsuite></testsuites></testsuites>`:          "boom",
		`<testsuite><testcases>` + failure + `</testcases></testsuite>`:                                     "boom",
		`<testsuite><testcase name="ok">` + failure + `</testcase></testsuite>`:                             "boom",
		`<testsuite><testcase name="ok" status="crashed"/></testsuite>`:                                     `the status "crashed" is unknown`,
		`<testsuite><testcase name="ok" status="run" result="cancelled"/></testsuite>`:                      `the status "cancelled" is unknown`,
		`<testsuite><testcase name="ok"><Failure/></testcase></testsuite>`:                                  "<Failure> is unknown",
		`<report><testsuite>` + failure + `</testsuite></report>`:                                           "root element is <report>",
		`[` + failedRecord + `]`:           "not a JSON object",
		`{"runs": [` + failedRecord + `]}`: "not a run record",
		`[` + failedResult + `]`:           "not a JSON object",
		`{` + recordHeader + `}`:           `no "results"`,
		`{` + recordHeader + `, "interrupted": true, "interrupted": false, "results": []}`:                                                                                 `"interrupted" twice`,
		`{` + recordHeader + `, "results": [], "merged": [` + failedRecord + `]}`:                                                                                          "holds results of its own",
		`{` + recordHeader + `, "errors": ["lost"], "results": [` + failedResult + `], "merged": [{` + recordHeader + `}], "tests": [{"name": "x", "outcome": "passed"}]}`: "ended with an error: lost",
	} {
		dir := t.TempDir()
		save(t, dir, "good.xml", passingSuite, 0)
		save(t, dir, map[bool]string{true: "x.xml", false: "x.json"}[text[0] == '<'], text, 0)
		if d := decide(t, `require: [{tests: "ok*"}]`, dir); d.Passed || !strings.Contains(d.Text(), says) {
			t.Errorf("%s: want a block with %q, got:\n%s", text, says, d.Text())
		}
	}
}

func TestWhatIsAccountedForPasses(t *testing.T) {
	const policy = `require: [{tests: "*"}]` + "\nwaivers: [{test: known, reason: r, expires: 2027-01-01}, {test: broken.(suite), reason: r, expires: 2027-01-01}]"
	for _, text := range []string{
		`<?xml version='1.1'?><testsuite><testcase name="ok"><system-out>&#x1B;[32m&#27;&#10;</system-out></testcase></testsuite>`,
		`<testsuite errors="" failures="0"><testcase name="ok" status="run" result="completed"/></testsuite>`,
		`<testsuites failures="1" errors="1"><testsuite failures="1" errors="1"><testcase name="known"><failure/><error/></testcase></testsuite></testsuites>`,
		`<testsuites errors="3"><testsuite name="broken" errors="3"/></testsuites>`,
	} {
		dir := t.TempDir()
		save(t, dir, "x.xml", text, 0)
		if d := decide(t, policy, dir); !d.Passed {
			t.Errorf("%s:\n%s", text, d.Text())
		}
	}
}

func TestAnOldCopyHidesNoFreshFailure(t *testing.T) {
	const mixed = `<testsuite name="s"><testcase name="ok"><failure/></testcase><testcase name="other"/></testsuite>`
	for _, merged := range []bool{false, true} {
		dir := t.TempDir()
		save(t, dir, "a.xml", mixed, 100*time.Hour)
		if merged {
			if err := reports.Write(filepath.Join(dir, "merged"), evidence.Load([]string{dir}, nil).Run); err != nil {
				t.Fatal(err)
			}
		}
		save(t, dir, "b.xml", mixed, 0)
		save(t, dir, "c.xml", passingSuite, 0)
		text := decide(t, `require: [{tests: "*"}]`, dir).Text()
		if !strings.Contains(text, "s.ok: 1 of 2 runs failed") || !strings.Contains(text, "s.other: missing: no result counts") {
			t.Errorf("merged: %t\n%s", merged, text)
		}
	}
}

func TestABlankTurnsNoLimitOff(t *testing.T) {
	for text, refused := range map[string]bool{
		"require: [{scenarios: a}]\nwaivers: [{scenario: a, region: '', reason: r, expires: 2027-01-01}]":  true,
		"require: [{scenarios: a}]\nwaivers: [{scenario: a, target: ' ', reason: r, expires: 2027-01-01}]": true,
		"require: [{scenarios: a}]\nmaxAge: ''":                                                            true,
		"require: [{scenarios: a, match: {}}]":                                                             true,
		"require: [{scenarios: a, match: {digest: []}}]":                                                   true,
		"require: [{scenarios: a, match: {components: {}}}]":                                               true,
		"require: [{scenarios: a, match: {meta: {build: ''}}}]":                                            true,
		"require: [{scenarios: a, match: {params: {tier: }}}]":                                             true,
		"require: [{scenarios: a, maxFailureRate: .nan}]":                                                  true,
		"require: [{scenarios: a, maxFailureRate: NaN}]":                                                   true,
		"require: [{scenarios: a, match: {params: {tier: ''}}}]\nwaivers: []":                              false,
		"require: [{scenarios: &all [a]}, {scenarios: *all}]":                                              false,
	} {
		if _, err := load(t, header+text); (err != nil) != refused {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
