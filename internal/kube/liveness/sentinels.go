package liveness

// plugin is one admission plugin of the API server: the resources that configure it,
// and a sentinel manifest for each resource.
type plugin struct {
	version   string
	resources []string
	sentinel  []string
}

const (
	matchProbe = `
  matchConstraints:
    objectSelector: {matchLabels: {relapse-sentinel: NAME}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [namespaces]}]`

	// The Service does not exist, so the call fails without leaving the server.
	failingWebhook = `
webhooks:
  - name: NAME.relapse.invalid
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 1
    clientConfig: {service: {namespace: default, name: NAME}}
    objectSelector: {matchLabels: {relapse-sentinel: NAME}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [namespaces]}]`

	warningPolicy = `
kind: ValidatingAdmissionPolicy
spec:
  validations: [{expression: "false", message: NAME}]` + matchProbe

	markingPolicy = `
kind: MutatingAdmissionPolicy
spec:
  reinvocationPolicy: Never
  mutations:
    - patchType: JSONPatch
      jsonPatch: {expression: '[JSONPatch{op: "add", path: "/metadata/labels/relapse-sentinel", value: "seen"}]'}` + matchProbe
)

var plugins = []*plugin{
	{"v1", []string{"mutatingwebhookconfigurations"}, []string{"kind: MutatingWebhookConfiguration" + failingWebhook}},
	{"v1", []string{"validatingwebhookconfigurations"}, []string{"kind: ValidatingWebhookConfiguration" + failingWebhook}},
	{"v1", []string{"validatingadmissionpolicies", "validatingadmissionpolicybindings"},
		[]string{warningPolicy, "{kind: ValidatingAdmissionPolicyBinding, spec: {policyName: NAME, validationActions: [Warn]}}"}},
	mutatingPolicies("v1"),
	mutatingPolicies("v1beta1"),
}

func mutatingPolicies(version string) *plugin {
	return &plugin{version, []string{"mutatingadmissionpolicies", "mutatingadmissionpolicybindings"},
		[]string{markingPolicy, "{kind: MutatingAdmissionPolicyBinding, spec: {policyName: NAME}}"}}
}
