package helm

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"os"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/relapse/relapse/internal/component/pki"
	"github.com/relapse/relapse/internal/experiment/step"
)

// serve opens an API server on loopback that passes each request on through the
// arm's own client, and so through its journal. `helm uninstall` would be a poor undo:
// it leaves CRDs, hooks and kept objects, and cannot take an upgrade back.
func serve(arm *step.Arm, kubeconfig string, edit Edit) (stop func(), err error) {
	handler, err := forwarder(arm, edit)
	if err != nil {
		return nil, err
	}
	ca, err := pki.NewCA("relapse for helm")
	if err != nil {
		return nil, err
	}
	pair, err := ca.Server()
	if err != nil {
		return nil, err
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", ca.MutualTLS(pair))
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	stop = func() { _ = server.Close() }
	config, err := ca.Kubeconfig("relapse", "https://"+listener.Addr().String(), nil, "helm")
	if err == nil {
		err = os.WriteFile(kubeconfig, config, 0o600)
	}
	if err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

func forwarder(arm *step.Arm, edit Edit) (http.Handler, error) {
	config := arm.RESTConfig()
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	upstream, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	proxy := &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorHandler: refuse, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(upstream)
			r.Out.Header.Del("Accept-Encoding") // the journal reads the answers
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := inspect(arm, r, edit); err != nil {
			refuse(w, r, err)
			return
		}
		proxy.ServeHTTP(w, r)
	}), nil
}

// inspect learns the Secrets among the whole objects that helm sends, and edits them.
func inspect(arm *step.Arm, r *http.Request, edit Edit) error {
	contentType := r.Header.Get("Content-Type")
	if r.Method != http.MethodPost && !strings.Contains(contentType, "apply-patch") || strings.Contains(contentType, "protobuf") {
		return nil
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	var object unstructured.Unstructured
	// What is no object is left for the API server to refuse. Helm's own record is no part of the chart.
	if yaml.Unmarshal(body, &object) == nil && object.Object["type"] != "helm.sh/release.v1" {
		step.Secrets(arm).Object(object.Object)
		if edit != nil {
			if err := edit(r.Context(), &object); err != nil {
				return err
			}
			if body, err = json.Marshal(object.Object); err != nil {
				return err
			}
		}
	}
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return nil
}

// refuse answers as an API server would, so that helm prints the cause.
func refuse(w http.ResponseWriter, _ *http.Request, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadGateway)
	_ = json.NewEncoder(w).Encode(metav1.Status{ // it fails only if helm has gone
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: http.StatusBadGateway, Message: "relapse: " + err.Error(),
	})
}
