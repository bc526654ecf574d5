// Package kubebuilder works out how to run a project that is laid out as
// kubebuilder or the Operator SDK scaffolds it.
package kubebuilder

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/kube/manifests"
	"github.com/relapse/relapse/internal/text/nested"
)

// Project is what a scenario needs to know of a controller. Its paths start at
// the project's folder.
type Project struct {
	// Package is the folder of the main package.
	Package string
	Args    []string
	Env     map[string]string
	// WebhookPort is set where the program serves webhooks on a port that it cannot be told.
	WebhookPort int
	Install     []string
	// ServiceAccount is NAMESPACE/NAME, or empty if the manifests give the program none.
	ServiceAccount string
	// Samples are objects of the project's own kinds. There is at least one.
	Samples []*unstructured.Unstructured
	// Warnings say what had to be left out or guessed.
	Warnings []string

	dir     string
	objects []*unstructured.Unstructured
}

// Inspect reads a project's source and manifests. It builds nothing.
func Inspect(dir string) (*Project, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s: no such folder", dir)
	}
	mains := programs.MainPackages(dir)
	if len(mains) == 0 {
		return nil, fmt.Errorf("%s is not a kubebuilder project: it has no main package at its top, in cmd or in a folder of cmd", dir)
	}
	p := &Project{dir: dir, Package: mains[0]}
	if i := slices.IndexFunc(mains, func(folder string) bool { return readMain(filepath.Join(dir, folder)).makesManager }); i >= 0 {
		p.Package = mains[i]
	}
	if err := p.findManifests(); err != nil {
		return nil, err
	}
	p.findIdentity()
	p.chooseArgs(readMain(filepath.Join(dir, p.Package)))
	return p, p.findSamples()
}

// findManifests prefers config/default, which is what `make deploy` installs.
// Parts that it lacks, such as webhooks that are still commented out there, come
// from their own folders.
func (p *Project) findManifests() error {
	if err := p.install("config/default"); err != nil && !errors.Is(err, os.ErrNotExist) {
		p.Warnings = append(p.Warnings, fmt.Sprintf("config/default is left out, and its parts are installed one by one: %v", err))
	}
	for _, part := range []struct {
		kinds, paths []string
	}{
		{[]string{"CustomResourceDefinition"}, []string{"config/crd", "config/crd/bases"}},
		{[]string{"ClusterRole", "Role"}, []string{"config/rbac"}},
		{webhookKinds(), []string{"config/webhook", "config/webhook/manifests.yaml"}},
	} {
		var err error
		for _, path := range part.paths {
			if len(p.ofKind(part.kinds...)) == 0 {
				if next := p.install(path); !errors.Is(next, os.ErrNotExist) {
					err = next
				}
			}
		}
		if err != nil {
			return err
		}
	}
	if len(p.ofKind("CustomResourceDefinition")) == 0 {
		return fmt.Errorf("%s has no CRD in config/default or config/crd; run `make manifests` there, or for a controller of built-in kinds start from `relapse new NAME` and add a component", p.dir)
	}
	return nil
}

func webhookKinds() []string {
	return []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}
}

// install adds the objects at path. Its error is os.ErrNotExist only if path itself is missing.
func (p *Project) install(path string) error {
	if _, err := os.Stat(filepath.Join(p.dir, path)); err != nil {
		return err
	}
	objects, err := manifests.Read(filepath.Join(p.dir, path), nil)
	if err != nil {
		return errors.New(err.Error())
	}
	if len(objects) > 0 {
		p.Install, p.objects = append(p.Install, path), append(p.objects, objects...)
	}
	return nil
}

func (p *Project) ofKind(kinds ...string) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(p.objects), func(o *unstructured.Unstructured) bool { return !slices.Contains(kinds, o.GetKind()) })
}

// findIdentity takes the service account and the environment of the manager's
// Deployment, or else the first account that a role is bound to.
func (p *Project) findIdentity() {
	for _, deployment := range p.ofKind("Deployment") {
		pod, _ := nested.Get(deployment.Object, "spec", "template", "spec").(map[string]any)
		account := nested.Text(pod, "serviceAccountName")
		if account == "" || p.ServiceAccount != "" {
			continue
		}
		p.ServiceAccount = filepath.Join(deployment.GetNamespace(), account)
		containers := nested.Objects(pod, "containers")
		for _, container := range containers {
			if container["name"] == "manager" || len(containers) == 1 {
				p.takeEnv(container, cmp.Or(deployment.GetNamespace(), "${{ namespace }}"))
			}
		}
	}
	for _, binding := range p.ofKind("ClusterRoleBinding", "RoleBinding") {
		for _, subject := range nested.Objects(binding.Object, "subjects") {
			if subject["kind"] == "ServiceAccount" && p.ServiceAccount == "" {
				p.ServiceAccount = filepath.Join(nested.Text(subject, "namespace"), nested.Text(subject, "name"))
			}
		}
	}
	if p.ServiceAccount == "" {
		p.Warnings = append(p.Warnings, "no manifest binds a role to a service account, so the controller runs as an administrator")
	}
}

func (p *Project) takeEnv(container map[string]any, namespace string) {
	p.Env = map[string]string{}
	for _, variable := range nested.Objects(container, "env") {
		switch name := nested.Text(variable, "name"); {
		case variable["valueFrom"] == nil:
			p.Env[name] = strings.ReplaceAll(nested.Text(variable, "value"), "${{", "$${{")
		case nested.Text(variable, "valueFrom", "fieldRef", "fieldPath") == "metadata.namespace":
			p.Env[name] = namespace
			if name == "WATCH_NAMESPACE" { // the samples are applied in the arm's
				p.Env[name] = "${{ namespace }}"
			}
		default:
			p.Warnings = append(p.Warnings, fmt.Sprintf("the variable %s comes from the pod or the cluster, and is left out; add it to env if the controller needs it", name))
		}
	}
}
