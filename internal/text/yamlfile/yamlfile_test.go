package yamlfile

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

type inner struct {
	Within time.Duration `json:"within,omitempty"`
}

type sample struct {
	inner
	Name  string            `json:"name"`
	Count int               `json:"count,omitempty"`
	Tags  []string          `json:"tags,omitempty"`
	Pairs map[string]string `json:"pairs,omitempty"`
	Free  map[string]any    `json:"free,omitempty"`
}

func read(text string) (s sample, err error) {
	root, err := ParseOne("f.yaml", []byte(text))
	if err == nil {
		err = Decoder{}.Decode(root, &s)
	}
	return s, err
}

const clean = `name: 1.10
count: "3"
within: 2s
tags: one
pairs: &p {a: b}
free:
  <<: *p
  n: 1
  day: 2026-01-02
  text: |
    two
    lines
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := sample{inner{2 * time.Second}, "1.10", 3, []string{"one"}, map[string]string{"a": "b"}, map[string]any{"a": "b", "n": int64(1), "day": "2026-01-02", "text": "two\nlines\n"}}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		text, _ := unicode.UTF16(order, bom).NewEncoder().String(crlf)
		return text
	}
	for name, text := range map[string]string{
		"clean": clean, "CRLF": crlf, "BOM": "\ufeff" + clean, "empty documents": "---\n# nothing\n---\n" + clean + "---\n",
		"UTF-16 LE": utf16(unicode.LittleEndian, unicode.UseBOM), "UTF-16 BE": utf16(unicode.BigEndian, unicode.UseBOM), "UTF-16, no BOM": utf16(unicode.LittleEndian, unicode.IgnoreBOM),
	} {
		if got, err := read(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for text, want := range map[string]string{
		"name: x\nwhithin: 2s":    `f.yaml:2:1: unknown field "whithin"; did you mean "within"?`,
		"count: 1":                `f.yaml:1:1: missing field "name"`,
		"name: x\ncount: many":    `f.yaml:2:8: expected a whole number, found "many"`,
		"name: [x]":               "f.yaml:1:7: expected text, found a list",
		"name: x\nname: y":        `f.yaml:2:1: "name" is given twice, first on line 1`,
		"name: x\n---\nname: y":   "f.yaml:3:1: a second document",
		"name: x\n\tcount: 1":     "f.yaml:2: not valid YAML",
		"```yaml\nname: x":        "f.yaml:1: not valid YAML: a tab, @, % or ` cannot start",
		"# only a comment":        "f.yaml:1: the file is empty",
		"name: x\nfree: &a [*a]":  "f.yaml:2:11: alias *a expands too far",
		"pairs: {a: {{ name }} }": "f.yaml:1:13: a key must be plain text",
		bomb:                      "expands too far",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestDamagedFilesNeverPanicAndAlwaysNameTheFile(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	const noise = "{}[]:,&*<!|>#-\"'\n\t \x00\xff"
	for range 5000 {
		text := []byte(clean)
		for range 1 + r.IntN(4) {
			text[r.IntN(len(text))] = noise[r.IntN(len(noise))]
		}
		if _, err := read(string(text)); err != nil && !strings.HasPrefix(err.Error(), "f.yaml:") {
			t.Fatalf("%q: %v", text, err)
		}
	}
}

func TestRewrittenTextStaysText(t *testing.T) {
	root, err := ParseOne("f.yaml", []byte("plain: X\nquoted: \"X\""))
	if err != nil {
		t.Fatal(err)
	}
	for value, plain := range map[string]any{"3": int64(3), "": "", "a\nb: [c]": "a\nb: [c]", "*x # y": "*x # y", `"`: `"`} {
		edited, _ := root.Rewrite(func(text string) (string, error) { return strings.ReplaceAll(text, "X", value), nil })
		if got, want := edited.JSON(), (map[string]any{"plain": plain, "quoted": value}); !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
}

func TestAnOptionalFieldInBracesAsksForQuotes(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\nfree: {each: object.?spec.hasValue()}\n":           "f.yaml:2: not valid YAML: inside { } or [ ]",
		"name: a\nfree: {\n  a: b,\n  each: object.?spec == 1,\n}\n": "f.yaml:4: not valid YAML: inside { } or [ ]",
		"name: a\nfree: {each: 'object.?spec' b: c}\n":               "expected ','",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
