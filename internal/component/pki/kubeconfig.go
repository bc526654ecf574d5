package pki

import (
	"encoding/base64"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Masters is the group that an API server allows everything.
const Masters = "system:masters"

// Kubeconfig returns one for a new user of the cluster that trusts ca. conceal,
// if not nil, hears of the user's key.
func (ca *CA) Kubeconfig(cluster, server string, conceal func(string), user string, groups ...string) ([]byte, error) {
	pair, err := ca.Client(user, groups...)
	if err != nil {
		return nil, err
	}
	if conceal != nil {
		conceal(string(pair.KeyPEM))
		conceal(base64.StdEncoding.EncodeToString(pair.KeyPEM))
	}
	return clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{cluster: {Server: server, CertificateAuthorityData: ca.CertPEM}},
		AuthInfos:      map[string]*api.AuthInfo{cluster: {ClientCertificateData: pair.CertPEM, ClientKeyData: pair.KeyPEM}},
		Contexts:       map[string]*api.Context{cluster: {Cluster: cluster, AuthInfo: cluster}},
		CurrentContext: cluster,
	})
}
