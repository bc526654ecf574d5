package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// Selection picks Kubernetes objects of one kind, or ARM resources of one type.
type Selection struct {
	// APIVersion is the group and version of the objects, such as apps/v1.
	APIVersion string `json:"apiVersion,omitempty"`
	// Kind is the kind of the objects.
	Kind string `json:"kind,omitempty"`
	// Azure is an ARM resource type, in place of apiVersion and kind: a short
	// name such as agentPools or disks, or a full one.
	Azure string `json:"azure,omitempty"`
	// Name narrows the selection to one name. For ARM resources it may be a glob.
	Name string `json:"name,omitempty"`
	// Selector is a label selector, as kubectl takes it.
	Selector string `json:"selector,omitempty"`
	// Namespace replaces the arm's own; "*" is all of them.
	Namespace string `json:"namespace,omitempty"`
}

// Validate refuses a selection that is incomplete or mixes the two forms.
func (s *Selection) Validate() error {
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
		return errors.New(`a selection needs "apiVersion" and "kind", or "azure"`)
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
	if s.Azure != "" {
		return strings.TrimSuffix(path.Base(s.Azure), "s")
	}
	return s.Kind
}

func (s Selection) plural() string {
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
func (s Selection) Resource(ctx context.Context, arm *step.Arm) (kube.Resource, error) {
	return step.Kube(arm).Find(ctx, schema.FromAPIVersionAndKind(s.APIVersion, s.Kind))
}

func (s Selection) client(ctx context.Context, arm *step.Arm) (dynamic.ResourceInterface, error) {
	resource, err := s.Resource(ctx, arm)
	if err != nil {
		return nil, err
	}
	namespace := cmp.Or(s.Namespace, arm.NamespaceName())
	if namespace == "*" {
		namespace = metav1.NamespaceAll
	}
	return step.Kube(arm).In(resource, namespace), nil
}

func (s Selection) options() metav1.ListOptions {
	options := metav1.ListOptions{LabelSelector: s.Selector}
	if s.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", s.Name).String()
	}
	return options
}

// List reads what is selected now. ARM resources come in their REST shape.
func (s Selection) List(ctx context.Context, arm *step.Arm) ([]unstructured.Unstructured, error) {
	items, _, err := s.read(ctx, arm)
	return items, err
}

// read also returns the resource version of a Kubernetes list.
func (s Selection) read(ctx context.Context, arm *step.Arm) (items []unstructured.Unstructured, version string, err error) {
	if s.Azure != "" {
		items, err = s.readARM(ctx, arm)
	} else {
		items, version, err = s.readKubernetes(ctx, arm)
	}
	if err != nil {
		return nil, "", fmt.Errorf("read %s: %w", s, err)
	}
	return items, version, nil
}

func (s Selection) readKubernetes(ctx context.Context, arm *step.Arm) ([]unstructured.Unstructured, string, error) {
	client, err := s.client(ctx, arm)
	if err != nil {
		return nil, "", err
	}
	list, err := client.List(ctx, s.options())
	if err != nil {
		return nil, "", err
	}
	for _, item := range list.Items {
		step.Secrets(arm).Object(item.Object)
	}
	return list.Items, list.GetResourceVersion(), nil
}

func (s Selection) readARM(ctx context.Context, arm *step.Arm) ([]unstructured.Unstructured, error) {
	client, err := step.AzureClient(arm)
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
		matches, _ := path.Match(strings.ToLower(s.Name), strings.ToLower(nameOf(item.Object)))
		return s.Name != "" && !matches
	}), nil
}
