package hazards

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyANameOver63CharactersIsHashed(t *testing.T) {
	if name := strings.Repeat("a", 63); LabelValue(name) != name || !strings.HasPrefix(LabelValue(name+"a"), "hash_") {
		t.Errorf("63 characters give %q, and 64 give %q", LabelValue(name), LabelValue(name+"a"))
	}
}

func TestInIsUsableWithOneValueAlone(t *testing.T) {
	for values, unusable := range map[string]bool{"a": false, "a b": true} {
		term := metav1.LabelSelectorRequirement{Key: "pool", Operator: metav1.LabelSelectorOpIn, Values: strings.Fields(values)}
		g := MachineGroup{Kind: MachineSet, Name: "m", TemplateLabels: map[string]string{"pool": "a"}}
		g.Selector.MatchExpressions = []metav1.LabelSelectorRequirement{term}
		if v := JudgeSelector(g); v.Unusable != unusable || v.Blind() != unusable {
			t.Errorf("pool in (%s): %+v", values, v)
		}
	}
}
