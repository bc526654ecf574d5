package evidence

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/testenv/runtest"
	"github.com/relapse/relapse/reports"
)

const foreign = `<testsuite name="unit"><testcase name="a"/><testcase name="a"/><testcase name="b"><failure message="no"/></testcase></testsuite>`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func expect(t *testing.T, s Set, results, tests int) {
	t.Helper()
	if len(s.Run.Results) != results || len(s.Run.Tests) != tests || len(s.Unreadable)+len(s.Empty) > 0 {
		t.Errorf("got %d results and %d tests, want %d and %d; unreadable %v, empty %v", len(s.Run.Results), len(s.Run.Tests), results, tests, s.Unreadable, s.Empty)
	}
}

func TestNothingCountsTwice(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	must(t, reports.Write(in("monday"), runtest.Night("monday", 1, 6)))
	must(t, reports.Write(in("tuesday"), runtest.Night("tuesday", 1, 6)))
	put(t, dir, "unit/a.xml", foreign)
	expect(t, Load([]string{dir}, nil), 12, 3)

	must(t, reports.Write(in("merged"), Load([]string{dir}, nil).Run))
	put(t, dir, "copy/b.xml", "\ufeff"+foreign+"\r\n")
	must(t, os.Symlink(dir, in("loop")))
	expect(t, Load([]string{dir, dir, in("monday/run.json"), in("merged/junit.xml")}, nil), 12, 3)
	expect(t, Load([]string{in("merged")}, nil), 12, 3)

	// Without their records, relapse's own cases are tests like any other.
	expect(t, Load([]string{in("monday/junit.xml"), in("tuesday/junit.xml"), in("unit"), in("merged/junit.xml")}, nil), 0, 15)
}

func TestOtherDocumentsInAFolderArePassedOver(t *testing.T) {
	dir := t.TempDir()
	must(t, reports.Write(dir, runtest.Night("a", 1, 1)))
	for name, text := range map[string]string{"arms/dump.json": `{"kind":"List"}`, "arms/pools.json": `[1]`, "lines.json": "{}\n{}\n", "coverage.xml": "<coverage/>", "log.txt": "", "._run.json": "\x00"} {
		path := put(t, dir, name, text)
		if s := Load([]string{path}, nil); len(s.Unreadable) != 1 {
			t.Errorf("%s, when named, must be unreadable: %v", name, s.Unreadable)
		}
	}
	expect(t, Load([]string{dir}, nil), 1, 0)
}

func TestDamagedFilesInAFolderAreNot(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"run.json":     {`{}`, "not a run record"},
		"empty.json":   {"", "empty"},
		"cut.json":     {`{"format": 1, "id": "a", "res`, "truncated"},
		"zeros.json":   {"\x00\x00\x00\x00", "not valid JSON"},
		"newer.json":   {`{"format": 2, "results": []}`, "format 2"},
		"empty.xml":    {" \n", "empty"},
		"cut.xml":      {foreign[:40], "truncated"},
		"junit-01.xml": {"<html/>", "not JUnit"},
	} {
		dir := t.TempDir()
		must(t, reports.Write(filepath.Join(dir, "sound"), runtest.Night("a", 1, 1)))
		path := put(t, dir, "x/"+name, c.text)
		s := Load([]string{dir}, nil)
		if len(s.Unreadable) != 1 || !strings.Contains(strings.TrimPrefix(s.Unreadable[0].Error(), path), c.want) {
			t.Errorf("%s: got %v, want %q", name, s.Unreadable, c.want)
		}
		if merged := s.WithGaps(); len(merged.Results) != 1 || len(merged.Errors) != 1 || !strings.Contains(merged.Errors[0], path) {
			t.Errorf("%s: the merged record has the errors %q", name, merged.Errors)
		}
	}
}

func TestWhatHoldsNothingIsNamed(t *testing.T) {
	dir := t.TempDir()
	s := Load([]string{t.TempDir(), put(t, dir, "none.xml", `<testsuites tests="7"/>`), filepath.Join(dir, "absent")}, nil)
	if len(s.Empty) != 2 || len(s.Unreadable) != 1 {
		t.Errorf("empty %v, unreadable %v", s.Empty, s.Unreadable)
	}
}

func TestJUnitIsAsOldAsItsSuitesOrElseItsFile(t *testing.T) {
	dir, then := t.TempDir(), time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	dated := put(t, dir, "dated.xml", `<testsuites><testsuite timestamp="2024-01-01T00:00:00"><testcase name="a"/></testsuite>
		<testsuite timestamp="2020-01-02T04:04:05+01:00"><testcase name="b"/></testsuite></testsuites>`)
	undated := put(t, dir, "undated.xml", foreign)
	must(t, os.Chtimes(undated, then, then))
	for path, noted := range map[string]int{dated: 0, undated: 1} {
		if s := Load([]string{path}, nil); !s.Run.StartedAt.Equal(then) || len(s.Undated) != noted {
			t.Errorf("%s started at %v; undated: %v", path, s.Run.StartedAt, s.Undated)
		}
	}
}

func TestEachCaseHasTheDateOfItsSuite(t *testing.T) {
	s := Load([]string{put(t, t.TempDir(), "mix.xml", `<testsuites>
		<testsuite timestamp="Wed, 01 Jan 2020 10:00:00 GMT"><testcase name="2020"/></testsuite>
		<testsuite timestamp="2024-01-01T10:00:00 UTC"><testcase name="2024"><failure/></testcase></testsuite>
		<testsuite><testcase name="2020"/><testcase name="2024"><failure/></testcase></testsuite></testsuites>`)}, nil)
	expect(t, s, 0, 4)
	for _, c := range s.Run.Tests {
		if year := s.Run.Merged[c.From].StartedAt.Format("2006"); year != c.Name {
			t.Errorf("a case of %s is dated %s", c.Name, year)
		}
	}
}

func TestUnreadableTimestampIsRefused(t *testing.T) {
	s := Load([]string{put(t, t.TempDir(), "a.xml", `<testsuite timestamp="last week"><testcase name="a"/></testsuite>`)}, nil)
	if len(s.Unreadable) != 1 || !strings.Contains(s.Unreadable[0].Error(), "last week") {
		t.Errorf("unreadable: %v", s.Unreadable)
	}
}

func TestLikeResultsOfOneFileEachCount(t *testing.T) {
	const failure = `{"scenario": "a", "target": "aks", "verdict": "regressed"}`
	const record = `{"format": 1, "id": "a", "startedAt": "2025-01-01T00:00:00Z", "results": [` + failure + "," + failure + "]}"
	dir := t.TempDir()
	expect(t, Load([]string{put(t, dir, "run.json", record), put(t, dir, "copy.json", record)}, nil), 2, 0)
}

func TestOnlyMergedJUnitMissesShards(t *testing.T) {
	run := runtest.Night("a", 1, 1)
	run.Shard = &reports.Shard{Count: 2}
	for want, record := range map[bool]reports.Run{false: run, true: reports.Merge(run)} {
		dir := t.TempDir()
		must(t, reports.Write(dir, record))
		data, err := os.ReadFile(filepath.Join(dir, "junit.xml"))
		must(t, err)
		if strings.Contains(string(data), "missing shard 1/2") != want {
			t.Errorf("want a missing shard: %t, got:\n%s", want, data)
		}
	}
}

func TestResultsOfAnUnexpectedShapeAreNeverPassedOver(t *testing.T) {
	for name, text := range map[string]string{
		"nunit.xml":    `<test-run result="Failed"/>`,
		"download.xml": `<Error><Code>BlobNotFound</Code></Error>`,
		"ginkgo.json":  `[{"SuiteDescription": "e2e", "SuiteSucceeded": false}]`,
		"go-test.json": `{"Action": "fail", "Package": "e2e"}`,
		"e2e.junit":    `<testsuite><testcase name="a"><failure/></testcase></testsuite>`,
		"count.xml":    `<testsuite failed="1"><testcase name="a"/></testsuite>`,
		"result.xml":   `<testsuite result="Failed"><testcase name="a"/></testsuite>`,
		"case.xml":     `<testsuite><testcase name="a" errors="1"/></testsuite>`,
		"element.xml":  `<testsuite><testcase name="a"><status>failed</status></testcase></testsuite>`,
		"capitals.xml": `<testsuite><TestCase name="a" status="failed"/></testsuite>`,
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		set := Load([]string{dir}, nil)
		named := slices.ContainsFunc(set.Unreadable, func(err error) bool { return strings.Contains(err.Error(), name) })
		if !named && !slices.ContainsFunc(set.Run.Tests, func(c reports.Test) bool { return c.Outcome != "passed" }) {
			t.Errorf("%s shows no failure: %v, %+v", name, set.Unreadable, set.Run.Tests)
		}
	}
}
