package junit

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/text/plaintext"
)

// parsedSuite is a testsuite or a testsuites element, or an unknown element that may wrap some.
type parsedSuite struct {
	XMLName      xml.Name
	Name         string       `xml:"name,attr"`
	Package      string       `xml:"package,attr"`
	Timestamp    string       `xml:"timestamp,attr"`
	Status       string       `xml:"status,attr"`
	FailureCount string       `xml:"failures,attr"`
	ErrorCount   string       `xml:"errors,attr"`
	Result       string       `xml:"result,attr"`
	FailedCount  string       `xml:"failed,attr"`
	Text         string       `xml:",chardata"`
	Properties   []property   `xml:"properties>property"`
	Cases        []parsedCase `xml:"testcase"`
	// Some tools report a broken set-up on the suite itself.
	Failures []detail      `xml:"failure"`
	Errors   []detail      `xml:"error"`
	Children []parsedSuite `xml:",any"`
}

type parsedCase struct {
	Name          string       `xml:"name,attr"`
	Class         string       `xml:"classname,attr"`
	Time          string       `xml:"time,attr"`
	Status        string       `xml:"status,attr"`
	Result        string       `xml:"result,attr"`
	FailureCount  string       `xml:"failures,attr"`
	ErrorCount    string       `xml:"errors,attr"`
	Failures      []detail     `xml:"failure"`
	Errors        []detail     `xml:"error"`
	Skips         []detail     `xml:"skipped"`
	FlakyFailures []detail     `xml:"flakyFailure"`
	FlakyErrors   []detail     `xml:"flakyError"`
	RerunFailures []detail     `xml:"rerunFailure"`
	RerunErrors   []detail     `xml:"rerunError"`
	Subtests      []parsedCase `xml:"testcase"`
	// Children are the elements that JUnit does not define, and the case's output.
	Children []parsedSuite `xml:",any"`
}

// flatten appends p and the suites inside it, and counts the failures that they show.
func (p parsedSuite) flatten(suites []Suite, inherited time.Time) (_ []Suite, failures int, err error) {
	if strings.EqualFold(p.XMLName.Local, "testcase") {
		return nil, 0, fmt.Errorf("the element <%s> is unknown; JUnit spells it <testcase>", p.XMLName.Local)
	}
	isSuite := p.XMLName.Local == "testsuite" || p.XMLName.Local == "testsuites"
	if !isSuite && len(p.Cases)+len(p.Failures)+len(p.Errors)+len(p.Children) == 0 {
		return suites, 0, nil
	}
	date, err := timestamp(p.Timestamp)
	if err != nil {
		return nil, 0, fmt.Errorf("suite %q: %w", p.Name, err)
	}
	suite := Suite{Name: p.Name, Timestamp: cmp.Or(date, inherited), Properties: map[string]string{}}
	for _, property := range p.Properties {
		suite.Properties[property.Name] = property.Value
	}
	cases, children := unnest(p.Cases)
	var inner []Suite
	for _, child := range append(children, p.Children...) {
		var shown int
		if inner, shown, err = child.flatten(inner, suite.Timestamp); err != nil {
			return nil, 0, err
		}
		failures += shown
	}
	if len(p.Failures)+len(p.Errors) > 0 {
		cases = append(cases, parsedCase{Name: SuiteCase, Failures: p.Failures, Errors: p.Errors})
	}
	for _, c := range cases {
		c.Class = cmp.Or(c.Class, p.Name)
		judged := c.judge()
		suite.Cases = append(suite.Cases, judged)
		if judged.Outcome != Passed && judged.Outcome != Skipped {
			failures += max(1, len(c.Failures)+len(c.Errors)+len(c.reruns()))
		}
	}
	declared, err := p.declaredFailures()
	if err != nil {
		return nil, 0, fmt.Errorf("suite %q: %w", p.Name, err)
	}
	if why := p.unexplained(suite.Properties, declared, failures); why != "" {
		c := parsedCase{Class: cmp.Or(p.Name, p.Package), Name: SuiteCase, Errors: []detail{{Message: why}}}
		suite.Cases, failures = append(suite.Cases, c.judge()), max(declared, failures+1)
	}
	if len(suite.Cases) > 0 || isSuite && len(inner) == 0 {
		suites = append(suites, suite)
	}
	return append(suites, inner...), failures, nil
}

// unnest lists cases with their subtests, and the other elements inside them.
func unnest(cases []parsedCase) (all []parsedCase, children []parsedSuite) {
	for _, c := range cases {
		subtests, theirs := unnest(c.Subtests)
		all = append(append(all, c), subtests...)
		children = append(append(children, c.Children...), theirs...)
	}
	return all, children
}

func (p parsedSuite) declaredFailures() (total int, _ error) {
	for _, text := range []string{cmp.Or(p.FailureCount, p.FailedCount), p.ErrorCount} {
		count, err := strconv.ParseUint(cmp.Or(strings.TrimSpace(text), "0"), 10, 30)
		if err != nil {
			return 0, fmt.Errorf("its count of failures or errors, %q, is not a whole number", text)
		}
		// In its root element, gotestsum counts a package that did not start as both.
		if p.XMLName.Local == "testsuites" {
			total = max(total, int(count))
		} else {
			total += int(count)
		}
	}
	return total, nil
}

// unexplained describes a failure that the suite declares and its cases do not show, or returns "".
func (p parsedSuite) unexplained(properties map[string]string, declared, shown int) string {
	// Ginkgo writes these two properties, and no case, for a package that does not compile.
	ginkgoFailed := strings.EqualFold(strings.TrimSpace(properties["SuiteSucceeded"]), "false")
	reason := strings.TrimSpace(properties["SpecialSuiteFailureReason"])
	status, _ := outcomeOf(cmp.Or(p.Status, p.Result))
	switch {
	case ginkgoFailed && reason != "":
		return reason
	case declared > shown:
		return fmt.Sprintf("the suite declares %s, and its cases show %d", plaintext.Count(declared, "failure"), shown)
	case shown == 0 && (ginkgoFailed || status == Failed || status == Errored):
		return "the suite says that it did not succeed, and no case shows why"
	}
	return ""
}

func (p parsedCase) reruns() []detail {
	return slices.Concat(p.FlakyFailures, p.FlakyErrors, p.RerunFailures, p.RerunErrors)
}

// judge lets the worst sign decide, so that a skip or a rerun hides no failure.
func (p parsedCase) judge() Case {
	seconds, _ := strconv.ParseFloat(strings.ReplaceAll(p.Time, ",", ""), 64)
	c := Case{Class: line(p.Class, maxName), Name: line(p.Name, maxName), Seconds: plausible(seconds), Outcome: Passed}
	signs := map[Outcome][]detail{Failed: p.Failures, Errored: p.Errors, Flaky: p.reruns(), Skipped: p.Skips}
	// Ginkgo, CTest and GoogleTest may say it in an attribute alone.
	statuses := []string{p.Status, p.Result}
	for _, child := range p.Children {
		if child.XMLName.Local == "status" || child.XMLName.Local == "result" {
			statuses = append(statuses, child.Text)
		}
	}
	if strings.Trim(p.FailureCount+p.ErrorCount, "0 ") != "" {
		statuses = append(statuses, "failed")
	}
	for _, status := range statuses {
		if outcome, known := outcomeOf(status); !known {
			signs[outcome] = append(signs[outcome], detail{Message: fmt.Sprintf("the status %q is unknown", status)})
		} else if len(p.Failures)+len(p.Errors) == 0 {
			signs[outcome] = append(signs[outcome], detail{})
		}
	}
	for _, child := range p.Children {
		if name := strings.ToLower(child.XMLName.Local); strings.HasPrefix(name, "fail") || name == "error" {
			signs[Errored] = append(signs[Errored], detail{Message: fmt.Sprintf("the element <%s> is unknown", child.XMLName.Local)})
		}
	}
	for _, outcome := range []Outcome{Failed, Errored, Flaky, Skipped} {
		if len(signs[outcome]) > 0 {
			d := signs[outcome][0]
			c.Outcome, c.Type = outcome, d.Type
			c.Message = line(cmp.Or(d.Message, d.Text), maxMessage)
			c.Text = plaintext.Cap(strings.TrimSpace(plaintext.Clean(d.Text)), maxText)
			break
		}
	}
	return c
}

// outcomeOf reads a status attribute. One that it does not know is an error, never a pass.
func outcomeOf(status string) (_ Outcome, known bool) {
	switch strings.ToLower(strings.TrimSpace(status)) {
	case "", "pass", "passed", "ok", "success", "successful", "succeeded", "run", "completed":
		return Passed, true
	case "skip", "skipped", "pending", "disabled", "ignored", "notrun", "suppressed", "filtered", "untested":
		return Skipped, true
	case "fail", "failed", "failure":
		return Failed, true
	case "error", "panicked", "aborted", "interrupted", "timedout":
		return Errored, true
	}
	return Errored, false
}
