package admission

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/suggest"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// Rule matches requests, in any version of their API.
type Rule struct {
	// Operations are CREATE, UPDATE, DELETE, CONNECT or *.
	Operations []admissionregistrationv1.OperationType `json:"operations"`
	// APIGroups defaults to every group.
	APIGroups []string `json:"apiGroups,omitempty"`
	// Resources are plural and in lower case, such as nodes or pods/eviction.
	Resources []string `json:"resources"`
}

// Validate refuses a rule that would match nothing.
func (r *Rule) Validate() error {
	if len(r.Operations) == 0 || len(r.Resources) == 0 {
		return errors.New("a rule needs at least one operation and one resource")
	}
	known := []string{"CREATE", "UPDATE", "DELETE", "CONNECT", "*"}
	for _, operation := range r.Operations {
		if !slices.Contains(known, string(operation)) {
			return yamlfile.InField("operations", suggest.Unknown("operation", string(operation), known))
		}
	}
	return nil
}

// Selector is a label selector as kubectl takes it, such as tier!=system.
type Selector string

// Validate parses the selector.
func (s Selector) Validate() error {
	_, err := s.parse()
	return err
}

// parse does what metav1.ParseToLabelSelector does, and also takes !=.
func (s Selector) parse() (*metav1.LabelSelector, error) {
	requirements, err := labels.ParseToRequirements(string(s))
	if err != nil {
		return nil, fmt.Errorf("%q is not a label selector: %w", s, err)
	}
	parsed := &metav1.LabelSelector{}
	for _, r := range requirements {
		var operator metav1.LabelSelectorOperator
		switch r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			operator = metav1.LabelSelectorOpIn
		case selection.NotEquals, selection.NotIn:
			operator = metav1.LabelSelectorOpNotIn
		case selection.Exists:
			operator = metav1.LabelSelectorOpExists
		case selection.DoesNotExist:
			operator = metav1.LabelSelectorOpDoesNotExist
		default:
			return nil, fmt.Errorf("%q compares numbers, which a webhook's selector cannot do", s)
		}
		parsed.MatchExpressions = append(parsed.MatchExpressions, metav1.LabelSelectorRequirement{Key: r.Key(), Operator: operator, Values: r.Values().List()})
	}
	return parsed, nil
}

type configurationKind struct{ kind, resource string }

var (
	mutating   = configurationKind{"MutatingWebhookConfiguration", "mutatingwebhookconfigurations"}
	validating = configurationKind{"ValidatingWebhookConfiguration", "validatingwebhookconfigurations"}
)

func (k configurationKind) client(arm *step.Arm) dynamic.ResourceInterface {
	return arm.Dynamic().Resource(admissionregistrationv1.SchemeGroupVersion.WithResource(k.resource))
}

// remove reports whether there was a configuration to delete.
func (k configurationKind) remove(ctx context.Context, arm *step.Arm, name string) (bool, error) {
	err := k.client(arm).Delete(ctx, name, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("delete %s/%s: %w", k.kind, name, err)
	}
	return err == nil, nil
}

// servedKinds holds the kind of configuration that each served webhook has.
type servedKinds map[string]configurationKind

// register applies the configuration, and removes the one that it replaces if
// that was of the other kind.
func (s *ServeWebhook) register(ctx context.Context, arm *step.Arm, client admissionregistrationv1.WebhookClientConfig) error {
	objects, objectsErr := s.Selector.parse()
	namespaces, namespacesErr := s.NamespaceSelector.parse()
	// A mutating webhook has every field of a validating one.
	hook := admissionregistrationv1.ValidatingWebhook{
		Name:                    s.Name + ".webhooks.relapse",
		ClientConfig:            client,
		ObjectSelector:          objects,
		NamespaceSelector:       namespaces,
		FailurePolicy:           new(cmp.Or(s.FailurePolicy, admissionregistrationv1.Fail)),
		TimeoutSeconds:          new(int32(min(max(math.Ceil(arm.Duration(s.Timeout.Or("10s")).Seconds()), 1), 30))),
		SideEffects:             new(admissionregistrationv1.SideEffectClassNone),
		AdmissionReviewVersions: []string{"v1"},
	}
	for _, r := range s.Rules {
		if len(r.APIGroups) == 0 {
			r.APIGroups = []string{"*"}
		}
		hook.Rules = append(hook.Rules, admissionregistrationv1.RuleWithOperations{
			Operations: r.Operations,
			Rule:       admissionregistrationv1.Rule{APIGroups: r.APIGroups, APIVersions: []string{"*"}, Resources: r.Resources},
		})
	}
	kind := s.kind()
	body, err := json.Marshal(admissionregistrationv1.ValidatingWebhookConfiguration{
		TypeMeta:   metav1.TypeMeta{APIVersion: admissionregistrationv1.SchemeGroupVersion.String(), Kind: kind.kind},
		ObjectMeta: metav1.ObjectMeta{Name: s.Name},
		Webhooks:   []admissionregistrationv1.ValidatingWebhook{hook},
	})
	if err := errors.Join(objectsErr, namespacesErr, err); err != nil {
		return err
	}
	if _, err := kind.client(arm).Patch(ctx, s.Name, types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: fieldManager, Force: new(true)}); err != nil {
		return fmt.Errorf("apply %s/%s: %w", kind.kind, s.Name, err)
	}
	kinds := step.State[servedKinds](arm)
	if earlier, served := kinds[s.Name]; served && earlier != kind {
		_, err = earlier.remove(ctx, arm, s.Name)
	}
	kinds[s.Name] = kind
	return err
}

// fieldManager differs from that of the apply step, so that a scenario can add fields
// to a served configuration without replacing it.
const fieldManager = "relapse-webhook"
