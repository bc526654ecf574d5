package controlplane

import (
	"errors"
	"os"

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

// Credentials writes a kubeconfig for a user, and returns its path.
func (p *Plane) Credentials(user string, groups ...string) (string, error) {
	config, err := p.ca.Kubeconfig(p.options.Name, p.server, p.options.AddSecret, user, groups...)
	if err != nil {
		return "", err
	}
	// KUBECONFIG is a list, so the name must be free of the colons in user.
	file, err := os.CreateTemp(p.dir.Path, "kubeconfig-")
	if err != nil {
		return "", err
	}
	_, err = file.Write(config)
	return file.Name(), errors.Join(err, file.Close())
}
