package junit

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"golang.org/x/text/encoding/charmap"

	"github.com/relapse/relapse/internal/text/textfile"
)

// ErrOtherXML is the error for a document with a root of another kind.
var ErrOtherXML = errors.New("not JUnit: the root element is neither testsuites nor testsuite")

// Parse reads the JUnit of any tool, and flattens nested suites. Only a case
// makes a pass. A failure that a suite declares and no case shows becomes a
// case named SuiteCase.
func Parse(data []byte) ([]Suite, error) {
	data, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	decoder := xml.NewDecoder(bytes.NewReader(asXML10(data)))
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
				return nil, otherRoot(decoder, start)
			}
			var root parsedSuite
			if err = decoder.DecodeElement(&root, &start); err == nil {
				suites, _, err = root.flatten(suites, time.Time{})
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

// otherRoot tells a document of another kind from test results in a wrapper.
func otherRoot(decoder *xml.Decoder, root xml.StartElement) error {
	// NUnit, xUnit.net, TestNG and TRX; and what a failed download leaves in place of results.
	switch name := strings.ToLower(root.Name.Local); name {
	case "test-run", "test-results", "assemblies", "assembly", "testng-results", "testrun":
		return fmt.Errorf("it holds test results of another format, with the root element <%s>; convert them to JUnit", root.Name.Local)
	case "error", "html":
		return fmt.Errorf("not JUnit: it is an <%s> page, as a failed download leaves", name)
	}
	for element := root; ; {
		if name := strings.ToLower(element.Name.Local); name == "testsuites" || name == "testsuite" || name == "testcase" {
			return fmt.Errorf("it holds test results, but its root element is <%s>; it must be <testsuites> or <testsuite>", root.Name.Local)
		}
		token, err := decoder.Token()
		if err != nil {
			return ErrOtherXML
		}
		element, _ = token.(xml.StartElement)
	}
}

var (
	version11 = regexp.MustCompile(`(<\?xml\s+version\s*=\s*["'])1\.1`)
	// controlReference matches the references to control characters that only XML 1.1 allows.
	controlReference = regexp.MustCompile(`(?i)&#(x0*([1-8bcef]|1[0-9a-f])|0*([1-8]|1[124-9]|2[0-9]|3[01]));`)
)

// asXML10 rewrites XML 1.1, which encoding/xml refuses. Tools choose it so that
// they can quote a terminal's escape codes.
func asXML10(data []byte) []byte {
	if !version11.Match(data) {
		return data
	}
	return controlReference.ReplaceAll(version11.ReplaceAll(data, []byte("${1}1.0")), []byte("&#xFFFD;"))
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
