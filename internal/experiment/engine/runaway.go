package engine

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/kube/liveness"
	"github.com/relapse/relapse/internal/target/world"
)

func (a *arm) pausePolicyName() string { return a.handle.NamespaceName() + "-brake" }

// pauseRunaway refuses further objects of the kinds that ran away. The culprit stays as
// it is, there to be found and repaired.
func (a *arm) pauseRunaway(ctx context.Context) error {
	if len(a.runaways) == 0 {
		return nil
	}
	name := a.pausePolicyName()
	policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}}
	policy.Spec.MatchConstraints = &admissionv1.MatchResources{}
	var covered []string
	for _, selection := range a.runaways {
		resource, err := selection.Resource(ctx, step.Scope(a.handle))
		if err != nil {
			return err
		}
		namespace := cmp.Or(selection.Namespace, a.handle.NamespaceName())
		if a.engine.Target.Traits().UserOwned && (!resource.Namespaced || namespace != a.handle.NamespaceName()) {
			return fmt.Errorf("refusing every new %s would stop others' work on this cluster too", selection)
		}
		where := "true"
		if resource.Namespaced && namespace != "*" {
			where = fmt.Sprintf("request.namespace == %q", namespace)
		}
		covered = append(covered, fmt.Sprintf("request.resource.resource == %q && %s", resource.Resource, where))
		var rule admissionv1.NamedRuleWithOperations
		rule.Operations = []admissionv1.OperationType{admissionv1.Create}
		rule.Rule = admissionv1.Rule{APIGroups: []string{resource.Group}, APIVersions: []string{"*"}, Resources: []string{resource.Resource}}
		policy.Spec.MatchConstraints.ResourceRules = append(policy.Spec.MatchConstraints.ResourceRules, rule)
	}
	policy.Spec.Validations = []admissionv1.Validation{{
		Expression: "!(" + strings.Join(covered, " || ") + ")",
		Message:    "relapse has paused a runaway here; to let it go on, delete the ValidatingAdmissionPolicyBinding " + name,
	}}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: policy.ObjectMeta}
	binding.Spec = admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}}

	client := a.world.Kube
	before, err := liveness.Take(ctx, client)
	if err != nil {
		return err
	}
	admission := client.Typed.AdmissionregistrationV1()
	if _, err := admission.ValidatingAdmissionPolicies().Create(ctx, policy, metav1.CreateOptions{}); err != nil {
		return err
	}
	if _, err := admission.ValidatingAdmissionPolicyBindings().Create(ctx, binding, metav1.CreateOptions{}); err != nil {
		return err
	}
	return liveness.Await(ctx, client, before, a.handle.Duration(world.CloudOperation))
}
