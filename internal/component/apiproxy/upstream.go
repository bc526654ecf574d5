package apiproxy

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// upstream is the real API server. The proxy has no identity of its own there: a
// token passes through, and the program's certificate is shown only for requests
// that came with it. The controller manager, which uses its certificate and a token
// for each controller, so stays as many users as it is.
type upstream struct {
	url *url.URL
	// certificate is the program's, in DER, if it has one.
	certificate                []byte
	anonymous, withCertificate http.RoundTripper
}

func newUpstream(kubeconfig *api.Config) (*upstream, error) {
	config, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, "", nil, nil).ClientConfig()
	if err == nil {
		err = rest.LoadTLSFiles(config)
	}
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	u := &upstream{}
	if u.url, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return nil, err
	}
	bare := rest.AnonymousClientConfig(config)
	bare.DisableCompression = true
	if bare.Proxy == nil {
		// client-go keeps for good the transport of a configuration that has no proxy function.
		bare.Proxy = http.ProxyFromEnvironment
	}
	if u.anonymous, err = rest.TransportFor(bare); err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(config.CertData); block != nil {
		u.certificate, bare.CertData, bare.KeyData = block.Bytes, config.CertData, config.KeyData
	}
	u.withCertificate, err = rest.TransportFor(bare)
	return u, err
}

// rewrite asks only for encodings that the proxy can read.
func (u *upstream) rewrite(r *httputil.ProxyRequest) {
	r.SetURL(u.url)
	r.Out.Header.Del("Accept-Encoding")
	if accept := r.Out.Header.Get("Accept"); strings.Contains(accept, "cbor") {
		kept := slices.DeleteFunc(strings.Split(accept, ","), func(media string) bool { return strings.Contains(media, "cbor") })
		r.Out.Header.Set("Accept", strings.Join(append(kept, "application/json"), ","))
	}
}

func (u *upstream) send(r *http.Request) (*http.Response, error) {
	// The handshake has shown that the client holds the certificate's key.
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 && bytes.Equal(r.TLS.PeerCertificates[0].Raw, u.certificate) {
		return u.withCertificate.RoundTrip(r)
	}
	return u.anonymous.RoundTrip(r)
}

func (u *upstream) close() {
	utilnet.CloseIdleConnectionsFor(u.anonymous)
	utilnet.CloseIdleConnectionsFor(u.withCertificate)
}
