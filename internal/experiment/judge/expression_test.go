package judge

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"
)

// judgeOnce applies an always rule to objects in YAML. Its selection `pods` is empty.
func judgeOnce(t *testing.T, source CEL, objects string) *Judge {
	t.Helper()
	entry := Entry{Event: Listed, Version: 1}
	if err := yaml.Unmarshal([]byte(objects), &entry.Objects); err != nil {
		t.Fatal(err)
	}
	rule := Rule{Kind: Always, Sources: []int{0, 1}[:1+len(source.With)], Expression: compile(t, source)}
	j := New(Plan{Sources: []Source{{Name: "Job", Noun: "Job", Plural: "Jobs"}, {Name: "Pod", Noun: "Pod", Plural: "Pods"}}, Rules: []Rule{rule}})
	for _, e := range []Entry{entry, {Event: Listed, Source: 1, Version: 1}, {Event: FaultBegan}} {
		j.Apply(t.Context(), e)
	}
	return j
}

func TestAFindingShowsTheValuesThatWereRead(t *testing.T) {
	const jobs = `
- {metadata: {name: done}, status: {active: 1, conditions: []}}
- metadata: {name: work}
  env: [{name: DB_PASSWORD, value: abc}]
  status: {active: 0, conditions: [{type: Failed, status: "False"}, {type: Suspended, status: "True"}]}`
	for _, c := range []struct {
		source CEL
		want   string
	}{
		{CEL{Text: "object.status.active > 0 || !object.status.conditions.exists(c, c.type == 'Suspended' && c.status == 'True')"},
			`Job work: status.active is 0, status.conditions[Suspended].status is "True"`},
		{CEL{Text: "object.?spec.?suspend.orValue(false)"}, "Job work and 1 more: spec is not set"},
		{CEL{Text: "size(object.status.conditions) < 2"}, "Job work: status.conditions has the size 2"},
		{CEL{Text: "!has(object.env) || object.env.all(e, e.value == 'x')"}, `Job work: env is [{"name":"DB_PASSWORD","value":"[redacted]"}], env[DB_PASSWORD].value is "[redacted]"`},
		{CEL{Text: "size(objects) < 2", All: true}, "2 Jobs: done, work"},
		{CEL{Text: "objects.all(j, j.status.active == 1)", All: true}, "2 Jobs: objects[work].status.active is 0"},
		{CEL{Text: "cel.bind(idle, objects.filter(j, j.status.active == 0), size(idle) == 0)", All: true}, "2 Jobs: objects[work].status.active is 0"},
		{CEL{Text: "object.status.active <= size(pods)", With: []string{"pods"}}, "Job done: status.active is 1, pods has the size 0"},
	} {
		f := judgeOnce(t, c.source, jobs).Status(0, 0).Finding()
		if got := f.What + ": " + f.Detail; got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.source.Text, got, c.want)
		}
	}
}

func TestRangingOverASelectionIsToldFromCountingIt(t *testing.T) {
	for text, want := range map[string][]string{
		"size(objects) == 0 && pods.size() == 0":             nil,
		"objects == [] && (size(pods) == 0 || pods[0].x)":    nil,
		"objects.all(o, o.x) && size(pods) == 0":             {"Job"},
		"!pods.exists(p, p.x) && size(objects) == 0":         {"Pod"},
		"size(objects.filter(o, o.x)) == size(pods)":         {"Job"},
		"objects.map(o, o.x) == [] && !(1 in pods)":          {"Job", "Pod"},
		"cel.bind(all, objects + pods, all.all(i, o, o.x))":  {"Job", "Pod"},
		"cel.bind(jobs, objects, jobs.all(j, size(pods)>0))": {"Job"},
	} {
		if got, _ := judgeOnce(t, CEL{Text: text, All: true, With: []string{"pods"}}, "[]").NeverHeld(0); !slices.Equal(got, want) {
			t.Errorf("%s ranges over %v, want %v", text, got, want)
		}
	}
}

func TestCostlyCELIsStopped(t *testing.T) {
	const loops = "lists.range(3000).all(a, lists.range(3000).all(b, lists.range(3000).all(c, a + b + c >= 0)))"
	doubling := func(start string) string {
		return "cel.bind(x, " + start + ", " + strings.Repeat("cel.bind(x, x + x, ", 40) + "size(x) > 0" + strings.Repeat(")", 41)
	}
	for _, text := range []string{loops, doubling("'ab'"), doubling("[1]"),
		"cel.bind(a, lists.range(20000).map(i, 'abcde').join(), a.replace('', a) != '')", "size(lists.range(200000).distinct()) > 0"} {
		budget := newBudget(t.Context())
		budget.spent = maxCost - 300_000
		if _, err := compile(t, CEL{Text: text}).test(budget, map[string]any{}); !errors.Is(err, errTooCostly) {
			t.Errorf("%.40s: %v", text, err)
		}
	}
	chain := "['a', 'b'].all(s, s" + strings.Repeat(".replace('x', 'y')", 40) + " == s)"
	if is, err := compile(t, CEL{Text: chain}).Matches(t.Context(), nil, nil, time.Time{}); !is || err != nil {
		t.Errorf("a chain of cheap calls: %t, %v", is, err)
	}
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	if _, err := compile(t, CEL{Text: loops}).Matches(interrupted, nil, nil, time.Time{}); err == nil || errors.Is(err, errTooCostly) {
		t.Errorf("after an interrupt: %v", err)
	}
}

func TestCELThatWouldExhaustTheTypeCheckerIsRefused(t *testing.T) {
	for _, link := range []string{".map(x, {x: x})", ".map(x, {x: {x: x}})", ".transformList(i, x, {x: x})"} {
		if _, err := (CEL{Text: "size([1]" + strings.Repeat(link, 30) + ") > 0"}).Compile(); err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%s: %v", link, err)
		}
	}
	compile(t, CEL{Text: "size([1]" + strings.Repeat(".map(x, x + 1).filter(x, x > 0)", 30) + ") > 0"})
}
