package junit

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/charmap"

	"github.com/relapse/relapse/internal/text/plaintext"
	"github.com/relapse/relapse/internal/text/textfile"
)

// ErrOtherXML is the error for a document with a root of another kind.
var ErrOtherXML = errors.New("not JUnit: the root element is neither testsuites nor testsuite")

type parsedSuite struct {
	Name       string        `xml:"name,attr"`
	Timestamp  string        `xml:"timestamp,attr"`
	Properties []property    `xml:"properties>property"`
	Suites     []parsedSuite `xml:"testsuite"`
	Cases      []parsedCase  `xml:"testcase"`
	// Some tools report a broken set-up on the suite itself.
	Failures []detail `xml:"failure"`
	Errors   []detail `xml:"error"`
}

type parsedCase struct {
	Name          string   `xml:"name,attr"`
	Class         string   `xml:"classname,attr"`
	Time          string   `xml:"time,attr"`
	Status        string   `xml:"status,attr"`
	Failures      []detail `xml:"failure"`
	Errors        []detail `xml:"error"`
	Skips         []detail `xml:"skipped"`
	FlakyFailures []detail `xml:"flakyFailure"`
	FlakyErrors   []detail `xml:"flakyError"`
	RerunFailures []detail `xml:"rerunFailure"`
	RerunErrors   []detail `xml:"rerunError"`
}

// Parse reads the JUnit of any tool, and flattens nested suites. It goes by
// the cases alone: the counts in headers are often wrong.
func Parse(data []byte) ([]Suite, error) {
	data, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	decoder := xml.NewDecoder(bytes.NewReader(data))
	decoder.CharsetReader = charset
	var suites []Suite
	// Reading on to the end keeps a second document from going unseen.
	for roots := 0; ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			if roots == 0 {
				return nil, errors.New("the file is empty, or holds no XML element")
			}
			return suites, nil
		}
		if start, ok := token.(xml.StartElement); ok {
			if start.Name.Local != "testsuites" && start.Name.Local != "testsuite" {
				if roots > 0 {
					return nil, fmt.Errorf("a stray element <%s> follows the test suites", start.Name.Local)
				}
				return nil, ErrOtherXML
			}
			var root parsedSuite
			if err = decoder.DecodeElement(&root, &start); err == nil {
				suites, err = root.flatten(suites, time.Time{})
			}
			roots++
		}
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok && strings.Contains(syntax.Msg, "unexpected EOF") {
			return nil, fmt.Errorf("the file is truncated: it ends inside an element, on line %d", syntax.Line)
		} else if err != nil {
			return nil, err
		}
	}
}

func charset(label string, r io.Reader) (io.Reader, error) {
	switch strings.ToLower(label) {
	case "utf8", "utf-16", "utf-16le", "utf-16be", "us-ascii", "ascii": // UTF-8 by now
		return r, nil
	case "iso-8859-1", "latin1", "windows-1252", "cp1252":
		return charmap.Windows1252.NewDecoder().Reader(r), nil
	}
	return nil, errors.New("save the file as UTF-8")
}

func (p parsedSuite) flatten(suites []Suite, inherited time.Time) ([]Suite, error) {
	date, err := timestamp(p.Timestamp)
	if err != nil {
		return nil, fmt.Errorf("suite %q: %w", p.Name, err)
	}
	suite := Suite{Name: p.Name, Timestamp: cmp.Or(date, inherited), Properties: map[string]string{}}
	for _, property := range p.Properties {
		suite.Properties[property.Name] = property.Value
	}
	if len(p.Failures)+len(p.Errors) > 0 {
		p.Cases = append(p.Cases, parsedCase{Name: "(suite)", Failures: p.Failures, Errors: p.Errors})
	}
	for _, c := range p.Cases {
		c.Class = cmp.Or(c.Class, p.Name)
		suite.Cases = append(suite.Cases, c.judge())
	}
	if len(suite.Cases) > 0 || len(p.Suites) == 0 {
		suites = append(suites, suite)
	}
	for _, inner := range p.Suites {
		if suites, err = inner.flatten(suites, suite.Timestamp); err != nil {
			return nil, err
		}
	}
	return suites, nil
}

// timestamp takes a time without a zone as UTC, and gives zero for a blank.
// One that it cannot read is an error, since the suite may be of any age.
func timestamp(text string) (time.Time, error) {
	if text = strings.TrimSpace(text); text == "" {
		return time.Time{}, nil
	}
	for _, form := range []string{text, strings.Replace(text, " ", "T", 1)} {
		for _, layout := range []string{
			time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05 MST", "2006-01-02T15:04:05 -0700",
			"2006-01-02T15:04:05 -0700 MST", "2006-01-02T15:04", time.DateOnly, time.RFC1123, time.RFC1123Z, time.UnixDate,
		} {
			if t, err := time.Parse(layout, form); err == nil {
				return t.UTC(), nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("the timestamp %q cannot be read; write one such as 2027-01-31T12:00:00Z", text)
}

// judge lets the worst child decide, so that a skip or a rerun hides no failure.
func (p parsedCase) judge() Case {
	seconds, _ := strconv.ParseFloat(strings.ReplaceAll(p.Time, ",", ""), 64)
	c := Case{Class: line(p.Class, maxName), Name: line(p.Name, maxName), Seconds: plausible(seconds), Outcome: Passed}
	for _, kind := range []struct {
		outcome  Outcome
		children []detail
	}{
		{Failed, p.Failures},
		{Errored, p.Errors},
		{Flaky, slices.Concat(p.FlakyFailures, p.FlakyErrors, p.RerunFailures, p.RerunErrors)},
		{Skipped, p.Skips},
	} {
		if len(kind.children) > 0 {
			d := kind.children[0]
			c.Outcome, c.Type = kind.outcome, d.Type
			c.Message = line(cmp.Or(d.Message, d.Text), maxMessage)
			c.Text = plaintext.Cap(strings.TrimSpace(plaintext.Clean(d.Text)), maxText)
			return c
		}
	}
	// Ginkgo, CTest and GoogleTest may say it in an attribute alone.
	switch strings.ToLower(p.Status) {
	case "skipped", "pending", "disabled", "notrun":
		c.Outcome = Skipped
	case "fail", "failed":
		c.Outcome = Failed
	case "error", "panicked", "aborted", "interrupted", "timedout":
		c.Outcome = Errored
	}
	return c
}
