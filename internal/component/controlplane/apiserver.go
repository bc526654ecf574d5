package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/relapse/relapse/internal/component/pki"
	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/kube"
)

// admission and webhookClient make the API server show webhooks its certificate.
const admission = `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: MutatingAdmissionWebhook
    configuration: {apiVersion: apiserver.config.k8s.io/v1, kind: WebhookAdmissionConfiguration, kubeConfigFile: %[1]q}
  - name: ValidatingAdmissionWebhook
    configuration: {apiVersion: apiserver.config.k8s.io/v1, kind: WebhookAdmissionConfiguration, kubeConfigFile: %[1]q}
`

const webhookClient = `apiVersion: v1
kind: Config
users:
  - name: "*"
    user: {client-certificate: %q, client-key: %q}
`

func (p *Plane) startAPIServer(ctx context.Context, etcd string) error {
	port, err := p.reserve()
	if err != nil {
		return err
	}
	p.server = "https://" + port.Address()
	if err := p.connect(); err != nil {
		return err
	}
	file := p.dir.Join
	var tokens []byte
	if token := p.options.AdminToken; token != "" {
		tokens = fmt.Appendf(nil, "%s,admin,admin,%s\n", token, pki.Masters)
	}
	err = errors.Join(
		os.WriteFile(file("tokens.csv"), tokens, 0o600),
		p.confineEgress(ctx, file("egress.yaml")),
		os.WriteFile(file("admission.yaml"), fmt.Appendf(nil, admission, file("webhooks.yaml")), 0o600),
		os.WriteFile(file("webhooks.yaml"), fmt.Appendf(nil, webhookClient, file("apiserver.crt"), file("apiserver.key")), 0o600),
	)
	if err != nil {
		return err
	}
	if p.apiServer, err = p.Programs.Add(programs.APIServer); err != nil {
		return err
	}
	p.configure(p.apiServer, port, func(ctx context.Context) error { return p.awaitHealthy(ctx, p.server) },
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none", // an Endpoints object cannot hold loopback
		"--service-cluster-ip-range=10.0.0.0/16",
		"--etcd-servers="+etcd,
		"--etcd-cafile="+file("ca.crt"),
		"--etcd-certfile="+file("apiserver.crt"),
		"--etcd-keyfile="+file("apiserver.key"),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+file("tokens.key"),
		"--service-account-signing-key-file="+file("tokens.key"),
		"--token-auth-file="+file("tokens.csv"),
		"--anonymous-auth=false",
		"--authorization-mode=Node,RBAC",
		"--enable-admission-plugins=NodeRestriction",
		"--admission-control-config-file="+file("admission.yaml"),
		"--egress-selector-config-file="+file("egress.yaml"),
		"--allow-privileged=true",
	)
	if err := p.apiServer.Start(ctx); err != nil {
		return err
	}
	version, err := p.Kube.Typed.Discovery().ServerVersion()
	if err != nil {
		return fmt.Errorf("ask the API server its version: %w", err)
	}
	p.Version = version.GitVersion
	return nil
}

// connect makes the administrator's kubeconfig and clients.
func (p *Plane) connect() (err error) {
	if p.Kubeconfig, err = p.ca.Kubeconfig(p.options.Name, p.server, p.options.AddSecret, "relapse", pki.Masters); err != nil {
		return err
	}
	p.KubeconfigFile = p.dir.Join("kubeconfig")
	if err := os.WriteFile(p.KubeconfigFile, p.Kubeconfig, 0o600); err != nil {
		return err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(p.Kubeconfig)
	if err != nil {
		return err
	}
	// client-go keeps for good the transport of every set of certificates that
	// it has seen, unless the configuration has a proxy function.
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	if p.probes, err = rest.HTTPClientFor(config); err != nil {
		return err
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return pausable{next, p.requests} })
	p.Kube, err = kube.New(config)
	return err
}
