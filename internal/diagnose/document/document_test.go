package document

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"
)

// plain rebuilds a value with every scalar as text.
func plain(v Value) any {
	switch v.Kind() {
	case Object:
		fields := map[string]any{}
		for key, field := range v.Fields() {
			fields[key] = plain(field)
		}
		return fields
	case Array:
		items := []any{}
		for item := range v.Items() {
			items = append(items, plain(item))
		}
		return items
	case Null:
		return nil
	}
	return v.Text()
}

func spell(t *testing.T, text string) string {
	t.Helper()
	file, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	var documents []string
	for _, v := range file.Documents {
		data, _ := json.Marshal(plain(v))
		documents = append(documents, string(data))
	}
	return strings.Join(documents, " ")
}

func TestFormsThatPeopleSave(t *testing.T) {
	const one = `{"a":["1","x"]}`
	for name, c := range map[string]struct{ text, want string }{
		"comments":              {"// head\n{\"a\": /* [ */ [1, // \"\n \"x\"]}", one},
		"slashes in a string":   {`{"a": "https://x/*y*/"}`, `{"a":"https://x/*y*/"}`},
		"trailing commas":       {`{"a": [1, "x",],}`, one},
		"string over lines":     {"{\"a\": \"b\n\\\"c\"}", `{"a":"b\n\"c"}`},
		"az warnings":           {"WARNING: a: b\n[Warning] preview\r\n{\"a\": [1, \"x\"]}\nWARNING: done\n\x1b[0m", one},
		"joined JSON":           {"{\"a\": [1, \"x\"]}\n\uFEFF[]", one + " []"},
		"JSON between dashes":   {"{\"a\": [1, \"x\"]}\n---\n{\"a\": [1, \"x\"]}", one + " " + one},
		"fenced JSON":           {"```json\n{\"a\": [1, \"x\"]}\n```\n", one},
		"fenced YAML":           {"```yaml\na: [1, x]\n```\n", one},
		"warning above YAML":    {"Warning: old\n- a\n", `["a"]`},
		"empty documents":       {"---\n# none\n---\r\na: [1, x]\r\n---\nnull\n...\n", one},
		"no-break spaces":       {"a:\n\u00A0\u00A0b: c\n", `{"a":{"b":"c"}}`},
		"joined without dashes": {"a: [1, x]\na: [1, x]\n", one + " " + one},
		"anchors and merges":    {"p: &p {a: 1, b: 1}\nq: &q {b: 2, c: 2}\nr: {a: 3, <<: [*p, *q]}", `{"p":{"a":"1","b":"1"},"q":{"b":"2","c":"2"},"r":{"a":"3","b":"1","c":"2"}}`},
		"variables in a list":   {"a: [${X:=1}, {{ .y }}]", `{"a":["${X:=1}","{{ .y }}"]}`},
		"JSON inside YAML":      {"a: |\n  {\"b\": 1}\n", `{"a":"{\"b\": 1}\n"}`},
	} {
		if got := spell(t, c.text); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestLines(t *testing.T) {
	for _, text := range []string{
		"WARNING: x\n{ /*\n*/ \"a\": 1,\n\"B\": 2}", "{\r\n\"a\": \"\n\",\r\n\"b\": 2}", "WARNING: x\n---\na: 1\nb: 2", "{{- if .x }}\nkind: Job\n---\nb: 2",
	} {
		file, err := Parse([]byte(text))
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if line := file.Documents[0].Get("b").Line(); line != 4 {
			t.Errorf("%q: b is on line %d, want 4", text, line)
		}
	}
}

func TestLongListKeepsItsItemsAndLines(t *testing.T) {
	const items = 3 * batchBytes / 100
	text := "apiVersion: v1\nitems:\n" + strings.Repeat("- apiVersion: v1\n  filler: "+strings.Repeat("x", 80)+"\n", items) + "kind: List\n"
	file, err := Parse([]byte(text))
	if err != nil || len(file.Documents) < 3 {
		t.Fatalf("%d documents, error %v", len(file.Documents), err)
	}
	last := len(file.Documents) - 1
	seen := 0
	for _, batch := range append(file.Documents[:last:last], file.Documents[last].Get("items")) {
		for item := range batch.Items() {
			if item.Line() != 3+2*seen {
				t.Fatalf("item %d is on line %d", seen, item.Line())
			}
			seen++
		}
	}
	if seen != items || file.Documents[last].Get("kind").Text() != "List" {
		t.Errorf("%d items of %d", seen, items)
	}
}

func TestRefusals(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	for _, c := range []struct {
		text, want string
		line       int
	}{
		{"{\n\"a\": [1,\n", "cut short", 3},
		{"{\n\"a\": \"b", "never ends", 2},
		{"{\"a\": 1\n\"b\": 2}", "expected a comma", 2},
		{"{\"a\": nul}", "expected a value", 1},
		{"{}\nERROR: gone", "expected the end", 2},
		{"a: ${X}\n---\nb: 1\n\tc: 2", "not valid YAML", 3},
		{strings.Repeat("[", MaxDepth+1), "nested deeper", 1},
		{"a: " + strings.Repeat("[", 20000), "nested deeper", 0},
		{"a: &a [*a]", "nested deeper", 1},
		{"a: &a {<<: *a}", "nested deeper", 1},
		{bomb, "aliases expand", 0},
	} {
		_, err := Parse([]byte(c.text))
		fault, ok := errors.AsType[*Error](err)
		if !ok || !strings.Contains(fault.Reason, c.want) || c.line > 0 && fault.Line != c.line {
			t.Errorf("%.30q: got %#v, want %q on line %d", c.text, err, c.want, c.line)
		}
	}
}

func TestMayBeEqual(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{"${A}", "x", true}, {"${A}-md-0", "${B}-md-0", true}, {"${A}-0", "x-${B}", true}, {"x${A}", "x", true},
		{"${A}-md-0", "${A}-md-1", false}, {"${A}-md-0", "${B}-md-1", false}, {"${A}", "${A}-x", false},
		{"a-${A}", "b-${B}", false}, {"<name>", "x", false}, {"a", "b", false},
	} {
		if MayBeEqual(c.a, c.b) != c.want || MayBeEqual(c.b, c.a) != c.want {
			t.Errorf("MayBeEqual(%q, %q) is not %v", c.a, c.b, c.want)
		}
	}
}

func anyValue(depth int) *rapid.Generator[any] {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("ab1 \"\\/*:,#-[]é😀")), 0, 6, -1)
	if depth == 0 {
		return rapid.OneOf(text.AsAny(), rapid.Just[any](nil))
	}
	return rapid.OneOf(text.AsAny(), rapid.SliceOfN(anyValue(depth-1), 0, 3).AsAny(), rapid.MapOfN(text, anyValue(depth-1), 0, 3).AsAny())
}

func TestReadsWhatTheLibrariesWrite(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := map[string]any{"root": anyValue(3).Draw(t, "value")}
		asJSON, _ := json.MarshalIndent(want, "", "\t")
		asYAML, _ := yaml.Marshal(want)
		for _, text := range [][]byte{asJSON, asYAML} {
			file, err := Parse(text)
			if err != nil || len(file.Documents) != 1 || !reflect.DeepEqual(plain(file.Documents[0]), any(want)) {
				t.Fatalf("misread, error %v:\n%s", err, text)
			}
		}
	})
}

// FuzzParse holds the JSON parser against encoding/json, and walks whatever else is accepted.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a": [1, -2e3, "\u00e9\"", null, true]}`, "/* */ [{},] //", "a: &a {b: ${C}}\nd: {<<: *a}\n---\n{{- end }}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := Parse(text)
		fault, typed := errors.AsType[*Error](err)
		if err != nil && !typed {
			t.Fatalf("an error of type %T", err)
		}
		for _, v := range file.Documents {
			plain(v)
		}
		var fields map[string]json.RawMessage
		if json.Unmarshal(text, &fields) != nil || fields == nil || typed && fault.Limit || strings.ToValidUTF8(string(text), "") != string(text) {
			return
		}
		if err != nil || len(file.Documents) != 1 || len(plain(file.Documents[0]).(map[string]any)) != len(fields) {
			t.Fatalf("valid JSON was misread, error %v", err)
		}
	})
}
