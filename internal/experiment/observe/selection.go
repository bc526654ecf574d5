package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/glob"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// Selection picks Kubernetes objects of one kind, ARM resources of one type, the
// status or the log of a program, the outcome of a step, or the answer of a command,
// a URL or Prometheus.
type Selection struct {
	// APIVersion is the group and version of the objects, such as apps/v1.
	APIVersion string `json:"apiVersion,omitempty"`
	// Kind is the kind of the objects.
	Kind string `json:"kind,omitempty"`
	// Azure is an ARM resource type, in place of apiVersion and kind: a short
	// name such as agentPools or disks, or a full one.
	Azure string `json:"azure,omitempty"`
	// Component selects one object, with running, restarts, exits and lastExit,
	// for a component or a program of the control plane.
	Component string `json:"component,omitempty"`
	// Log selects the lines that such a program has printed, across restarts, each with text.
	Log string `json:"log,omitempty"`
	// Writes selects the writes that such a program sends to the API server once the check
	// is watching, each with verb, group, resource, subresource, namespace, objectName,
	// status and changed. Events, Leases and dry runs are left out.
	Writes string `json:"writes,omitempty"`
	// Step selects the outcome of the step with that id: one object with failed, code,
	// codes and message, and for a command exitCode, stdout, stderr and json. It is
	// empty until the step has run.
	Step string `json:"step,omitempty"`
	// Command is run again and again, as a run step is, and must change nothing. It
	// gives one object with exitCode, stdout, stderr and, where stdout parses, json.
	Command []string `json:"command,omitempty"`
	// Dir is where the command runs. It is empty for a scenario of the catalog.
	Dir string `json:"-"`
	// HTTP is a URL to get again and again. It gives one object with status, body,
	// seconds and, where the body parses, json. Without an answer, status is 0 and error
	// says why. A host such as web.svc or web.shop.svc is a Service, reached through the API server.
	HTTP string `json:"http,omitempty"`
	// PromQL is an instant query to ask again and again. It gives an object for each
	// series, with labels and value.
	PromQL string `json:"promql,omitempty"`
	// URL is where Prometheus answers. It may name a Service, as for http.
	URL string `json:"url,omitempty"`
	// Headers are sent with each request of http and promql.
	Headers map[string]string `json:"headers,omitempty"`
	// Every is the pause between two reads of command, http or promql. The default
	// is 250ms, and 1s for promql.
	Every world.Duration `json:"every,omitempty"`
	// Timeout is how long one such read may take. The default is 5s.
	Timeout world.Duration `json:"timeout,omitempty"`
	// LatestProcess narrows a log to the lines since the last start.
	LatestProcess bool `json:"-"`
	// Name narrows the selection to one name. For ARM resources it may be a glob.
	Name string `json:"name,omitempty"`
	// Selector is a label selector, as kubectl takes it.
	Selector string `json:"selector,omitempty"`
	// Namespace replaces the arm's own; "*" is all of them.
	Namespace string `json:"namespace,omitempty"`
}

// Equal says whether two selections read the same thing in the same way.
func (s Selection) Equal(other Selection) bool { return reflect.DeepEqual(s, other) }

// Validate refuses a selection that is incomplete or mixes two forms.
func (s *Selection) Validate() error {
	switch {
	case s.asks():
		return s.validateQuestion()
	case s.URL != "" || s.Headers != nil || s.Every+s.Timeout != "":
		return errors.New(`"url", "headers", "every" and "timeout" go with "command", "http" or "promql"`)
	case s.Step != "" && !s.Equal(Selection{Step: s.Step, LatestProcess: s.LatestProcess}):
		return errors.New(`a selection with "step" takes no other field`)
	case s.Step != "":
		return nil
	case s.program() != "":
		return s.validateProgram()
	}
	if s.Azure != "" {
		if s.APIVersion+s.Kind+s.Selector+s.Namespace != "" {
			return errors.New(`a selection with "azure" is narrowed by "name" alone`)
		}
		if _, err := path.Match(s.Name, ""); err != nil {
			return yamlfile.InField("name", fmt.Errorf("%q is not a well-formed glob", s.Name))
		}
		return yamlfile.InField("azure", azure.KnownType(s.Azure))
	}
	if s.APIVersion == "" || s.Kind == "" {
		return errors.New(`a selection needs "apiVersion" and "kind", or one of "azure", "component", "log", "step", "command", "http" and "promql"`)
	}
	if _, err := schema.ParseGroupVersion(s.APIVersion); err != nil {
		return yamlfile.InField("apiVersion", err)
	}
	if _, err := labels.Parse(s.Selector); err != nil {
		return yamlfile.InField("selector", fmt.Errorf("not a label selector: %w", err))
	}
	return nil
}

func (s Selection) String() string {
	text := s.noun()
	if s.Step != "" || s.asks() {
		return text + " " + cmp.Or(s.Step, s.question())
	}
	if s.Log+s.Writes != "" {
		text += " of"
	}
	if s.program() != "" {
		return text + " " + s.program()
	}
	if s.Name != "" {
		text += " " + s.Name
	}
	if s.Selector != "" {
		text += " with " + s.Selector
	}
	if s.Namespace != "" {
		text += " in " + s.Namespace
	}
	return text
}

func (s Selection) noun() string {
	switch {
	case s.Step != "":
		return "step"
	case s.Command != nil:
		return "command"
	case s.HTTP != "":
		return "request"
	case s.PromQL != "":
		return "series"
	case s.Component != "":
		return "component"
	case s.Log != "":
		return "log line"
	case s.Writes != "":
		return "write"
	case s.Azure != "":
		return strings.TrimSuffix(path.Base(s.Azure), "s")
	}
	return s.Kind
}

// HasNoun says whether a word of the API server, such as Pod or pods, is for the selection's kind.
func (s Selection) HasNoun(word string) bool {
	return strings.EqualFold(word, s.noun()) || strings.EqualFold(word, s.Plural())
}

// Plural names the objects of the selection: "Pods".
func (s Selection) Plural() string {
	switch noun := s.noun(); {
	case strings.HasSuffix(noun, "ss"):
		return noun + "es"
	case strings.HasSuffix(noun, "s"):
		return noun
	case strings.HasSuffix(noun, "cy"):
		return strings.TrimSuffix(noun, "y") + "ies"
	default:
		return noun + "s"
	}
}

// Resource says where a Kubernetes selection is served.
func (s Selection) Resource(ctx context.Context, scope world.Scope) (kube.Resource, error) {
	if s.program() != "" || s.Step != "" || s.asks() {
		return kube.Resource{}, fmt.Errorf("the selection %q can be checked, but not changed", s)
	}
	return scope.Kube.Find(ctx, schema.FromAPIVersionAndKind(s.APIVersion, s.Kind))
}

func (s Selection) client(ctx context.Context, scope world.Scope) (dynamic.ResourceInterface, error) {
	resource, err := s.Resource(ctx, scope)
	if err != nil {
		return nil, err
	}
	namespace := cmp.Or(s.Namespace, scope.Namespace)
	if namespace == "*" {
		namespace = metav1.NamespaceAll
	}
	return scope.Kube.In(resource, namespace), nil
}

func (s Selection) options() metav1.ListOptions {
	options := metav1.ListOptions{LabelSelector: s.Selector}
	if s.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", s.Name).String()
	}
	return options
}

// List reads what is selected now. ARM resources come in their REST shape.
func (s Selection) List(ctx context.Context, scope world.Scope) ([]unstructured.Unstructured, error) {
	items, _, err := s.read(ctx, scope)
	return items, err
}

// read also returns the resource version of a Kubernetes list.
func (s Selection) read(ctx context.Context, scope world.Scope) (items []unstructured.Unstructured, version string, err error) {
	switch {
	case s.Step != "":
		items = s.readStep(scope)
	case s.asks():
		items, err = s.ask(ctx, scope)
	case s.program() != "":
		items, err = s.readProgram(scope)
	case s.Azure != "":
		items, err = s.readARM(ctx, scope)
	default:
		items, version, err = s.readKubernetes(ctx, scope)
	}
	if err != nil {
		return nil, "", fmt.Errorf("read %s: %w", s, err)
	}
	return items, version, nil
}

func (s Selection) readKubernetes(ctx context.Context, scope world.Scope) ([]unstructured.Unstructured, string, error) {
	client, err := s.client(ctx, scope)
	if err != nil {
		return nil, "", err
	}
	list, err := client.List(ctx, s.options())
	if err != nil {
		return nil, "", err
	}
	list.Items = slices.DeleteFunc(list.Items, func(item unstructured.Unstructured) bool { return ofAnotherArm(scope, &item) })
	for _, item := range list.Items {
		scope.Secrets.Object(item.Object)
	}
	return list.Items, list.GetResourceVersion(), nil
}

// ofAnotherArm says whether an object belongs to another arm of this run. On a
// shared cluster the control's namespace may still be on its way out while the
// guarded arm looks at all namespaces.
func ofAnotherArm(scope world.Scope, object *unstructured.Unstructured) bool {
	namespace := object.GetNamespace()
	if object.GetKind() == "Namespace" {
		namespace = object.GetName()
	}
	return scope.RunPrefix != "" && namespace != scope.Namespace && strings.HasPrefix(namespace, scope.RunPrefix)
}

func (s Selection) readARM(ctx context.Context, scope world.Scope) ([]unstructured.Unstructured, error) {
	client, err := scope.Azure()
	if err != nil {
		return nil, err
	}
	resources, err := client.List(ctx, s.Azure)
	if err != nil {
		return nil, err
	}
	items := make([]unstructured.Unstructured, len(resources))
	for i, resource := range resources {
		items[i].Object = resource
	}
	return slices.DeleteFunc(items, func(item unstructured.Unstructured) bool {
		return s.Name != "" && !glob.Match(strings.ToLower(s.Name), strings.ToLower(judge.Name(item.Object)))
	}), nil
}
