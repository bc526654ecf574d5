// Package taint reads taints as node pools and kubectl write them.
package taint

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Parse reads key=value:Effect or key:Effect. Where no Node could carry the
// taint, it returns the parts as they are written, and an error.
func Parse(text string) (corev1.Taint, error) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	taint := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}

	var problems []string
	if !slices.Contains([]corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}, taint.Effect) {
		problems = append(problems, "the effect must be NoSchedule, PreferNoSchedule or NoExecute")
	}
	for _, problem := range validation.IsQualifiedName(key) {
		problems = append(problems, fmt.Sprintf("key %q: %s", key, problem))
	}
	for _, problem := range validation.IsValidLabelValue(value) {
		problems = append(problems, fmt.Sprintf("value %q: %s", value, problem))
	}
	if len(problems) > 0 {
		return taint, fmt.Errorf("%q is not a taint of the form key=value:Effect: %s", text, strings.Join(problems, "; "))
	}
	return taint, nil
}
