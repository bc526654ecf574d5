package aztemplate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/relapse/relapse/internal/diagnose/document"
)

func parse(t *testing.T, text string) document.Value {
	t.Helper()
	file, err := document.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return file.Documents[0]
}

func TestExpressions(t *testing.T) {
	template := parse(t, `{
		"parameters": {"Env": {"defaultValue": "dev"}, "given": {"defaultValue": "no"}, "open": {}, "net": {"defaultValue": {"Names": ["a", "b"]}}},
		"variables": {"loop": "[variables('loop')]", "copy": [{"name": "made", "count": 2, "input": "[concat('s', copyIndex('made', 1))]"}]}}`)
	for source, want := range map[string]string{
		"plain":      "plain",
		"[[escaped]": "[escaped]",
		"[concat( 'it''s-' , parameters('env'), 1)]":                  "it's-dev1",
		"[format('{1}/{0}', 'a', toUpper(parameters('given')))]":      "YES/a",
		"[parameters('net').names[1]]":                                "b",
		"[last(variables('made'))]":                                   "s2",
		"[split('a/b', '/')[0]]":                                      "a",
		"[if(equals(parameters('env'), 'dev'), 'x', reference('y'))]": "x",
		"[and(false(), parameters('open'))]":                          "False",
		"[empty(parameters('open'))]":                                 "«empty(parameters('open'))»",
		"[concat(parameters('open'), '/a')]":                          "«parameters('open')»/a",
		"[resourceGroup().name]":                                      "«resourceGroup().name»",
		"[variables('loop')]":                                         "«variables('loop')»",
		"[concat('a']":                                                "«concat('a'»",
	} {
		s := newScope().nested(template, parse(t, `{"given": {"value": "yes"}}`))
		if got := text(s.evaluateString(source)); got != want {
			t.Errorf("%s is %s, want %s", source, got, want)
		}
	}
}

func TestResources(t *testing.T) {
	const vnet = `"type": "Microsoft.Network/virtualNetworks", "apiVersion": "2020-01-01"`
	for name, c := range map[string]struct{ resources, want string }{
		"nested child": {`[{` + vnet + `, "name": "v", "resources": [{"type": "subnets", "name": "s"}]}]`, "v[] omitted, v/s"},
		"empty list":   {`[{` + vnet + `, "name": "v", "properties": {"subnets": []}}]`, "v[]"},
		"property loop": {`[{` + vnet + `, "name": "v", "properties": {"copy": [{"name": "subnets", "count": "[length(parameters('names'))]",
			"input": {"name": "[parameters('names')[copyIndex('subnets')]]"}}]}}]`, "v[a b]"},
		"resource loop":   {`[{` + vnet + `, "name": "[concat('v', copyIndex())]", "copy": {"name": "n", "count": 2}, "properties": {"subnets": []}}]`, "v0[], v1[]"},
		"false condition": {`[{` + vnet + `, "name": "v", "condition": "[empty(parameters('names'))]"}]`, ""},
		"open condition":  {`[{` + vnet + `, "name": "v", "condition": "[parameters('x')]"}]`, "v[] omitted if «parameters('x')»"},
		"existing":        {`{"v": {` + vnet + `, "name": "v", "existing": true}, "w": {` + vnet + `, "name": "w"}}`, "w[] omitted"},
		"open list":       {`[{` + vnet + `, "name": "v", "properties": {"subnets": "[parameters('x')]"}}]`, "v[«parameters('x')»]"},
		"module": {`[{"type": "Microsoft.Resources/deployments", "properties": {"expressionEvaluationOptions": {"scope": "inner"},
			"parameters": {"names": {"value": "[parameters('names')[1]]"}},
			"template": {"resources": [{` + vnet + `, "name": "[parameters('names')]"}]}}}]`, "b[] omitted"},
	} {
		d := Evaluate(Template{Value: parse(t, `{"parameters": {"names": {"defaultValue": ["a", "b"]}}, "resources": `+c.resources+`}`)}, Arguments{})
		var got []string
		for _, put := range d.Puts {
			line := fmt.Sprint(put.Network, put.Subnets)
			if line = strings.Replace(line, " [", "[", 1); put.Omitted {
				line += " omitted"
			}
			if put.Condition != "" {
				line += " if " + put.Condition
			}
			got = append(got, line)
		}
		for _, s := range d.Subnets {
			got = append(got, s.Network+"/"+s.Name)
		}
		if got := strings.Join(got, ", "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestVariablesThatDoubleStayOpen(t *testing.T) {
	for _, function := range []string{"concat", "createArray"} {
		variables := `"v0": "x"`
		for i := range 60 {
			variables += fmt.Sprintf(`, "v%d": "[%s(variables('v%d'), variables('v%[3]d'))]"`, i+1, function, i)
		}
		s := newScope().nested(parse(t, `{"variables": {`+variables+`}}`), document.Value{})
		if got := text(s.evaluateString("[string(variables('v60'))]")); !IsUnresolved(got) {
			t.Errorf("%s: got %.40s", function, got)
		}
	}
}
