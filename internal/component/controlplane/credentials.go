package controlplane

import (
	"errors"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/relapse/relapse/internal/component/pki"
)

// issueServing makes the plane's authority, and the files that its servers share.
func (p *Plane) issueServing() (err error) {
	if p.ca, err = pki.NewCA("relapse"); err != nil {
		return err
	}
	if p.serving, err = p.ca.Server(); err != nil {
		return err
	}
	client, err := p.ca.Client("kube-apiserver")
	if err != nil {
		return err
	}
	tokens, err := p.ca.Client("service-accounts") // only its key is used
	if err != nil {
		return err
	}
	return errors.Join(
		p.ca.Write(p.dir.Join("ca")),
		p.serving.Write(p.dir.Join("serving")),
		client.Write(p.dir.Join("apiserver")),
		tokens.Write(p.dir.Join("tokens")),
	)
}

// credentials returns a kubeconfig for a user.
func (p *Plane) credentials(user string) (*api.Config, error) {
	config, err := p.ca.Kubeconfig(p.options.Name, p.server, p.options.AddSecret, user)
	if err != nil {
		return nil, err
	}
	return clientcmd.Load(config)
}
