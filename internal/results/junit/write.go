package junit

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/relapse/relapse/internal/text/plaintext"
)

// Azure Pipelines takes names of 512 characters, and GitLab files of 30 MB.
const (
	maxName    = 400
	maxMessage = 1 << 10
	maxText    = 16 << 10
	// Once a file holds textBudget of text, each further case gets briefText.
	textBudget = 4 << 20
	briefText  = 200
)

type suitesElement struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	totals
	Suites []suiteElement `xml:"testsuite"`
}

type totals struct {
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Time     seconds `xml:"time,attr"`
}

type suiteElement struct {
	Name string `xml:"name,attr"`
	totals
	Skipped    int           `xml:"skipped,attr"`
	Timestamp  string        `xml:"timestamp,attr,omitempty"`
	Properties []property    `xml:"properties>property"`
	Cases      []caseElement `xml:"testcase"`
}

type property struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type caseElement struct {
	Name    string  `xml:"name,attr"`
	Class   string  `xml:"classname,attr"`
	Time    seconds `xml:"time,attr"`
	Failure *detail `xml:"failure"`
	Error   *detail `xml:"error"`
	Skipped *detail `xml:"skipped"`
	Flaky   *detail `xml:"flakyFailure"`
	Output  string  `xml:"system-out,omitempty"`
}

type detail struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// seconds is written with three decimals and no exponent, as the schema demands.
type seconds float64

func (s seconds) MarshalText() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(s), 'f', 3, 64), nil
}

// plausible turns what cannot be a test's duration, NaN included, into 0.
func plausible(s float64) float64 {
	if s > 0 && s < 1e9 {
		return s
	}
	return 0
}

// Write renders suites as one document. It cleans and caps all text, counts
// the cases, and numbers a name that repeats, since GitLab keeps only the first.
func Write(w io.Writer, name string, suites ...Suite) error {
	root := suitesElement{Name: line(name, maxName)}
	r := renderer{taken: map[[2]string]int{}}
	for _, suite := range suites {
		element := r.suite(suite)
		root.Tests += element.Tests
		root.Failures += element.Failures
		root.Errors += element.Errors
		root.Time += element.Time
		root.Suites = append(root.Suites, element)
	}
	if _, err := io.WriteString(w, xml.Header); err != nil {
		return err
	}
	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	if err := encoder.Encode(root); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

type renderer struct {
	taken map[[2]string]int
	spent int
}

func (r *renderer) suite(suite Suite) suiteElement {
	s := suiteElement{Name: line(suite.Name, maxName)}
	if !suite.Timestamp.IsZero() {
		s.Timestamp = suite.Timestamp.UTC().Format(time.RFC3339)
	}
	for _, key := range slices.Sorted(maps.Keys(suite.Properties)) {
		s.Properties = append(s.Properties, property{line(key, maxName), line(suite.Properties[key], maxMessage)})
	}
	for _, c := range suite.Cases {
		element := caseElement{Class: line(c.Class, maxName), Time: seconds(plausible(c.Seconds)), Output: line(c.Output, maxMessage)}
		element.Name = r.unique(element.Class, line(c.Name, maxName))
		switch c.Outcome {
		case Passed:
		case Flaky:
			element.Flaky = r.detail(c)
		case Skipped:
			element.Skipped = r.detail(c)
			s.Skipped++
		case Failed:
			element.Failure = r.detail(c)
			s.Failures++
		default: // an outcome that was left out must not read as a pass
			element.Error = r.detail(c)
			s.Errors++
		}
		s.Tests++
		s.Time += element.Time
		s.Cases = append(s.Cases, element)
	}
	return s
}

// detail fills both message and text, as each reader shows only one of them.
func (r *renderer) detail(c Case) *detail {
	messageLimit, textLimit := maxMessage, maxText
	if r.spent > textBudget {
		messageLimit, textLimit = briefText, briefText
	}
	d := &detail{
		Type:    line(cmp.Or(c.Type, string(c.Outcome)), briefText),
		Message: line(cmp.Or(c.Message, c.Text, string(c.Outcome)), messageLimit),
		Text:    plaintext.Cap(plaintext.Clean(cmp.Or(c.Text, c.Message, string(c.Outcome))), textLimit),
	}
	r.spent += len(d.Message) + len(d.Text)
	return d
}

func (r *renderer) unique(class, name string) string {
	for numbered := name; ; {
		if r.taken[[2]string{class, numbered}] == 0 {
			r.taken[[2]string{class, numbered}] = 1
			return numbered
		}
		r.taken[[2]string{class, name}]++
		numbered = fmt.Sprintf("%s (occurrence %d)", name, r.taken[[2]string{class, name}])
	}
}

var occurrence = regexp.MustCompile(` \(occurrence \d+\)$`)

// Unnumbered takes off the number that Write gives to a repeated name.
func Unnumbered(name string) string {
	return occurrence.ReplaceAllString(name, "")
}

func line(text string, limit int) string {
	return plaintext.Cap(plaintext.Line(text), limit)
}
