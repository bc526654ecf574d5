package capi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/component/child"
	"github.com/relapse/relapse/internal/component/pki"
	"github.com/relapse/relapse/internal/component/port"
	"github.com/relapse/relapse/internal/kube"
)

// User is who the controller is in a real installation, and so to a policy.
const User = "system:serviceaccount:capi-system:capi-manager"

// Groups are those of User, and one that stands in for its roles.
func Groups() []string {
	return []string{"system:serviceaccounts", "system:serviceaccounts:capi-system", pki.Masters}
}

// Site is where to install.
type Site struct {
	Kube *kube.Client
	// Kubeconfig is the controller's, as a file.
	Kubeconfig string
	// Host is this machine as the API server knows it.
	Host string
	// Dir is a folder for the controller's certificate, made if need be.
	Dir string
	Log io.Writer
	// Fail hears if the controller exits unasked.
	Fail func(error)
}

// Installation is a running Cluster API.
type Installation struct {
	Controller *child.Service
	port       *port.Port
}

// Close ends the controller, and leaves the cluster as it is.
func (i *Installation) Close() {
	i.Controller.Stop()
	i.port.Release()
}

// Install returns once the API server calls the release's webhooks.
func (r *Release) Install(ctx context.Context, site Site) (*Installation, error) {
	ca, err := pki.NewCA(Name)
	if err != nil {
		return nil, err
	}
	serving, err := ca.Server(site.Host)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(site.Dir, 0o700), serving.Write(filepath.Join(site.Dir, "tls"))); err != nil {
		return nil, err
	}
	webhooks, err := port.Reserve()
	if err != nil {
		return nil, err
	}
	i := &Installation{port: webhooks, Controller: &child.Service{
		Name: Name,
		Spec: child.Spec{
			Command: []string{
				r.Program,
				"--kubeconfig=" + site.Kubeconfig,
				"--webhook-port=" + webhooks.String(), // on every interface: there is no flag for the address
				"--webhook-cert-dir=" + site.Dir,
				"--health-addr=0",
				"--diagnostics-address=0",
			},
			// With a pod's name, as when relapse runs in one, it would look for that pod.
			Env: []string{"GOGC=400", "POD_NAME="},
			Log: site.Log,
		},
		Ready: func(ctx context.Context) error {
			dialer := tls.Dialer{Config: &tls.Config{RootCAs: ca.Pool()}}
			connection, err := dialer.DialContext(ctx, "tcp", webhooks.Address())
			if err == nil {
				connection.Close()
			}
			return err
		},
		Fail: site.Fail,
	}}
	at := endpoint{url: "https://" + net.JoinHostPort(site.Host, webhooks.String()), ca: ca.CertPEM}
	if err := r.install(ctx, site.Kube, at, i.Controller); err != nil {
		i.Close()
		return nil, fmt.Errorf("install Cluster API %s: %w", r.Version, err)
	}
	return i, nil
}

func (r *Release) install(ctx context.Context, client *kube.Client, at endpoint, controller *child.Service) error {
	if err := r.createCRDs(ctx, client, at); err != nil {
		return err
	}
	for _, base := range r.webhooks {
		if err := create(ctx, client, at.webhooks(base)); err != nil {
			return err
		}
	}
	if err := controller.Start(ctx); err != nil {
		return err
	}
	return until(ctx, "call the webhooks", func(ctx context.Context) error { return r.probe(ctx, client) })
}

// probe shows both webhook configurations to be live, with two dry runs: a sound
// MachineSet is defaulted, and one whose selector misses its template is denied.
func (r *Release) probe(ctx context.Context, client *kube.Client) error {
	for _, crd := range r.crds {
		if crd.GetName() != "machinesets.cluster.x-k8s.io" {
			continue
		}
		resource := stored(crd)
		dryRun := func(selector string) (*unstructured.Unstructured, error) {
			objects, err := decode(fmt.Appendf(nil, probeSet, resource.GroupVersion(), selector))
			if err != nil {
				return nil, err
			}
			return client.Dynamic.Resource(resource).Namespace("default").Create(ctx, objects[0], metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		}
		sound, err := dryRun("{}")
		if err != nil {
			return err
		}
		if sound.GetLabels()["cluster.x-k8s.io/cluster-name"] == "" {
			return errors.New("a MachineSet was not defaulted")
		}
		if _, err := dryRun("{matchLabels: {app: other}}"); err == nil {
			return errors.New("an unsound MachineSet was admitted")
		} else if !strings.Contains(err.Error(), "denied the request") {
			return err
		}
	}
	return nil
}

// probeSet refers to its template in the ways of both v1beta1 and v1beta2. The
// API server prunes the one that does not apply.
const probeSet = `apiVersion: %s
kind: MachineSet
metadata: {name: relapse-probe}
spec:
  clusterName: probe
  selector: %s
  template:
    metadata: {labels: {app: probe}}
    spec:
      clusterName: probe
      bootstrap: {dataSecretName: none}
      infrastructureRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: StubMachineTemplate
        name: probe
`
