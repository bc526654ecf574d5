package junit

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/relapse/relapse/internal/testenv/sharedtest"
	"github.com/relapse/relapse/internal/text/plaintext"
)

var hostileText = rapid.Custom(func(t *rapid.T) string {
	pieces := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"<script>", "]]>", "<![CDATA[", "|", "`", "&amp;", `"`, "\x00", "\x1b[31m", "\xff", "\xed\xa0\x80", "\ufffe", "\r\n", "</failure>", "a", "a (occurrence 2)",
	}))
	return strings.Join(rapid.SliceOfN(pieces, 0, 3).Draw(t, "pieces"), "")
})

var hostileSuite = rapid.Custom(func(t *rapid.T) Suite {
	return Suite{
		Name:       hostileText.Draw(t, "suite"),
		Timestamp:  rapid.SampledFrom([]time.Time{{}, time.Unix(1e9, 5)}).Draw(t, "timestamp"),
		Properties: rapid.MapOfN(hostileText, hostileText, 0, 2).Draw(t, "properties"),
		Cases: rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Case {
			return Case{
				Class: "class", Name: hostileText.Draw(t, "name"), Type: hostileText.Draw(t, "type"),
				Message: hostileText.Draw(t, "message"), Text: hostileText.Draw(t, "text"),
				Seconds: rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), 1e-9, 123456.78912})).Draw(t, "seconds"),
				Outcome: rapid.SampledFrom([]Outcome{Passed, Failed, Errored, Skipped, Flaky}).Draw(t, "outcome"),
			}
		}), 0, 8).Draw(t, "cases"),
	}
})

func render(suites ...Suite) []byte {
	var b bytes.Buffer
	if err := Write(&b, "test", suites...); err != nil {
		panic(err)
	}
	return b.Bytes()
}

func TestHostileTextValidatesAgainstTheSchema(t *testing.T) {
	args := []string{"--noout", "--nonet", "--schema", sharedtest.Path(t, "junit/junit-10.xsd")}
	if _, err := exec.LookPath("xmllint"); err != nil {
		t.Skip("xmllint is not installed")
	}
	dir := t.TempDir()
	for seed := range 200 {
		args = append(args, filepath.Join(dir, fmt.Sprintf("%d.xml", seed)))
		if err := os.WriteFile(args[len(args)-1], render(rapid.SliceOfN(hostileSuite, 0, 3).Example(seed)...), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if out, err := exec.Command("xmllint", args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestHostileTextComesBackAsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		suite := hostileSuite.Draw(t, "suite")
		data := render(suite)
		got, err := Parse(data)
		if err != nil || len(got) != 1 || len(got[0].Cases) != len(suite.Cases) {
			t.Fatalf("got %v, %v from\n%s", got, err, data)
		}
		names, counts := map[string]bool{}, map[Outcome]int{}
		for i, c := range got[0].Cases {
			want := suite.Cases[i]
			if names[c.Name] || c.Outcome != want.Outcome || len(want.Name) < 300 && !strings.HasPrefix(c.Name, plaintext.Line(want.Name)) {
				t.Fatalf("%+v came back as %+v", want, c)
			}
			if c.Outcome != Passed && want.Text != "" && c.Text != strings.TrimSpace(plaintext.Clean(want.Text)) {
				t.Fatalf("%q came back as %q", want.Text, c.Text)
			}
			names[c.Name] = true
			counts[c.Outcome]++
		}
		header := fmt.Sprintf(`tests="%d" failures="%d" errors="%d"`, len(suite.Cases), counts[Failed], counts[Errored])
		if bytes.Count(data, []byte(header)) != 2 {
			t.Fatalf("the root and the suite must both say %s:\n%s", header, data)
		}
	})
}

func TestOutputIsCapped(t *testing.T) {
	huge := strings.Repeat("é", 20<<10)
	suite := Suite{Cases: []Case{{Name: huge, Outcome: Failed, Message: huge, Text: "first " + huge + " last"}}}
	if data := render(suite); len(data) > 20<<10 || !bytes.Contains(data, []byte("first")) || !bytes.Contains(data, []byte("last")) {
		t.Errorf("one case takes %d bytes, or lost an end", len(data))
	}
	for range 600 {
		suite.Cases = append(suite.Cases, Case{Outcome: Failed, Message: "m", Text: huge[:maxText]})
	}
	if size := len(render(suite)); size > 5<<20 {
		t.Errorf("601 cases take %d bytes", size)
	}
}

func outcomes(suites []Suite) map[Outcome]int {
	counts := map[Outcome]int{}
	for _, suite := range suites {
		for _, c := range suite.Cases {
			counts[c.Outcome]++
		}
	}
	return counts
}

// The expected counts are model-labelled.
func TestOtherToolsAreCountedByTheirCases(t *testing.T) {
	for name, want := range map[string]map[Outcome]int{
		"ginkgo-kubernetes-e2e.xml": {Passed: 1, Failed: 1, Skipped: 2},
		"gotestsum.xml":             {Passed: 42, Failed: 13, Skipped: 5},
		"pytest.xml":                {Passed: 3, Failed: 1, Skipped: 1},
		"surefire-flaky.xml":        {Flaky: 1},
		"surefire-rerun-failed.xml": {Failed: 1},
	} {
		data, err := os.ReadFile(sharedtest.Path(t, "samples/junit/"+name))
		if err != nil {
			t.Fatal(err)
		}
		suites, err := Parse(data)
		if diff := cmp.Diff(want, outcomes(suites)); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

const nested = `<?xml version="1.0" encoding="UTF-16"?>
<!-- a comment -->
<testsuites tests="99"><testsuite name="outer" timestamp="2026-01-02T03:04:05.678"><error message="set-up failed"/>
<testsuite name="inner">
<testcase name="naïve" time="1,200.5"/>
<testcase name="both"><skipped/><failure>no</failure></testcase>
<testcase name="pending" status="pending"/>
</testsuite></testsuite></testsuites>`

func TestParseReadsFilesAsPeopleSaveThem(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 678e6, time.UTC)
	want := []Suite{
		{Name: "outer", Timestamp: at, Properties: map[string]string{}, Cases: []Case{{Class: "outer", Name: "(suite)", Outcome: Errored, Message: "set-up failed"}}},
		{Name: "inner", Timestamp: at, Properties: map[string]string{}, Cases: []Case{
			{Class: "inner", Name: "naïve", Seconds: 1200.5, Outcome: Passed},
			{Class: "inner", Name: "both", Outcome: Failed, Message: "no", Text: "no"},
			{Class: "inner", Name: "pending", Outcome: Skipped},
		}},
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(nested)
	for name, text := range map[string]string{
		"plain": nested, "UTF-16": utf16, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(nested, "\n", "\r\n"),
		"Latin-1": strings.NewReplacer("UTF-16", "ISO-8859-1", "ï", "\xef").Replace(nested),
	} {
		got, err := Parse([]byte(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestParseRefusesEveryTruncation(t *testing.T) {
	for cut := range len(nested) {
		if _, err := Parse([]byte(nested[:cut])); err == nil || errors.Is(err, ErrOtherXML) {
			t.Fatalf("cut at %d: got %v", cut, err)
		}
	}
}

func TestParseSeesASecondDocument(t *testing.T) {
	suites, err := Parse([]byte(`<testsuite><testcase name="a"/></testsuite><?xml version="1.0"?><testsuite><testcase name="b"><failure/></testcase></testsuite>`))
	if err != nil || outcomes(suites)[Failed] != 1 {
		t.Errorf("got %v, %v", suites, err)
	}
}
