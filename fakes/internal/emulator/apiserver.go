package emulator

import (
	"context"
	"errors"
	"net"

	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// apiServer returns AKS's own client of a cluster. It returns nil for a Cluster that
// only keeps track of machines, whose kubeconfig has never led to an API server.
func (s *Server) apiServer(ctx context.Context, cluster *resource) (coreclient.CoreV1Interface, error) {
	state := cluster.cluster
	if state.api != nil || state.kubernetes == nil {
		return state.api, nil
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(state.kubernetes.Kubeconfig())
	if err != nil {
		return nil, nil
	}
	config.QPS, config.UserAgent, config.WarningHandler = -1, "aks-emulator", rest.NoWarnings{}
	client, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	err = s.unlocked(func() error { return client.RESTClient().Get().AbsPath("/version").Do(ctx).Error() })
	if failure, is := errors.AsType[*net.OpError](err); is && failure.Op == "dial" {
		return nil, ctx.Err()
	}
	state.api = client
	return client, nil
}
