package admission

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/relapse/relapse/internal/testenv/steptest"
)

// admit applies the answer strictly by RFC 6902, as the API server does.
func admit(t rapid.TB, b *Behaviour, object []byte) (result []byte, patched bool) {
	t.Helper()
	response, err := b.answer(context.Background(), &admissionv1.AdmissionRequest{Object: runtime.RawExtension{Raw: object}})
	if err != nil || !response.Allowed {
		t.Fatalf("answer = %v, %v", response, err)
	}
	if response.Patch == nil {
		return object, false
	}
	patch, err := jsonpatch.DecodePatch(response.Patch)
	if err == nil {
		result, err = patch.Apply(object)
	}
	if err != nil {
		t.Fatalf("%s on %s: %v", response.Patch, object, err)
	}
	return result, true
}

func TestAddTaintAddsItOnceAndKeepsTheRest(t *testing.T) {
	b := &Behaviour{AddTaint: "a=true:NoSchedule"}
	rapid.Check(t, func(t *rapid.T) {
		node := corev1.Node{TypeMeta: metav1.TypeMeta{Kind: "Node"}, Spec: corev1.NodeSpec{ProviderID: "kept"}}
		keys := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "a/b", "b", "c"}), rapid.ID).Draw(t, "keys")
		for _, key := range keys {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoExecute})
		}
		before, _ := json.Marshal(node)
		after, _ := admit(t, b, before)

		if !slices.Contains(keys, "a") {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "a", Value: "true", Effect: corev1.TaintEffectNoSchedule})
		}
		var got corev1.Node
		if err := json.Unmarshal(after, &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(node, got); diff != "" {
			t.Fatal(diff)
		}
		if _, patched := admit(t, b, after); patched {
			t.Fatal("a second call patched again")
		}
	})
}

func TestMutations(t *testing.T) {
	taint, tainted := Behaviour{AddTaint: "a:NoSchedule"}, `{"kind":"Node","spec":{"taints":[{"key":"a","value":"","effect":"NoSchedule"}]}}`
	for _, c := range []struct {
		name         string
		behaviour    Behaviour
		object, want string
	}{
		{"no spec", taint, `{"kind":"Node"}`, tainted},
		{"no taints", taint, `{"kind":"Node","spec":{}}`, tainted},
		{"null taints", taint, `{"kind":"Node","spec":{"taints":null}}`, tainted},
		{"not a Node", taint, `{"kind":"Pod"}`, `{"kind":"Pod"}`},
		{"merge removes", Behaviour{Merge: map[string]any{"a/b": nil}}, `{"a/b":1,"c":2}`, `{"c":2}`},
		{"merge sets false", Behaviour{Merge: map[string]any{"immutable": false}}, `{}`, `{"immutable":false}`},
		{"large numbers survive", Behaviour{Merge: map[string]any{"spec": map[string]any{"a": 1}}}, `{"spec":{"n":9007199254740993}}`, `{"spec":{"a":1,"n":9007199254740993}}`},
	} {
		if got, _ := admit(t, &c.behaviour, []byte(c.object)); !jsonpatch.Equal(got, []byte(c.want)) {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestSelectorMatchesAsKubectlsDoes(t *testing.T) {
	term := rapid.SampledFrom([]string{"a", "!a", "a=1", "a==2", "a!=1", "b in (1,2)", "b notin (2)"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(term, 0, 3).Draw(t, "terms"), ",")
		set := labels.Set(rapid.MapOf(rapid.SampledFrom([]string{"a", "b"}), rapid.SampledFrom([]string{"1", "2", "3"})).Draw(t, "labels"))
		parsed, err := Selector(text).parse()
		if err != nil {
			t.Fatal(err)
		}
		got, err := metav1.LabelSelectorAsSelector(parsed)
		if want, _ := labels.Parse(text); err != nil || got.Matches(set) != want.Matches(set) {
			t.Fatalf("%q became %v (%v)", text, got, err)
		}
	})
}

func TestMistakesAreFoundAtLoad(t *testing.T) {
	const rules = "rules: [{operations: [CREATE], resources: [nodes]}]"
	for fields, want := range map[string]string{
		"name: A_b, " + rules: "RFC 1123",
		"name: a, rules: []":  "never called",
		"name: a, rules: [{operations: [CRATE], resources: [nodes]}]": `did you mean "CREATE"`,
		"name: a, rules: [{operations: [CREATE], resources: []}]":     "at least one",
		"name: a, failurePolicy: Open, " + rules:                      "Fail or Ignore",
		"name: a, addTaint: a=b, " + rules:                            "the effect must be",
		"name: a, selector: 'a > 1', " + rules:                        "compares numbers",
		"name: a, namespaceSelector: 'a in', " + rules:                "not a label selector",
		"name: a, deny: 'object.', " + rules:                          "does not compile",
		"name: a, message: no, " + rules:                              `add "deny"`,
	} {
		_, err := steptest.Parse(Kinds(), "serveWebhook: {"+fields+"}")
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "step.yaml:1:") {
			t.Errorf("%s: got %v, want a place and %q", fields, err, want)
		}
	}
}
