// A small operator, laid out and flagged as kubebuilder scaffolds one.
package main

import (
	"errors"
	"flag"
	"os"

	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	widgetsv1 "example.com/widgets/api/v1"
	"example.com/widgets/internal/controller"
	widgetwebhook "example.com/widgets/internal/webhook"
)

func main() {
	var metricsAddress, probeAddress string
	var leaderElect, secureMetrics bool
	flag.StringVar(&metricsAddress, "metrics-bind-address", "0", "The address of the metrics endpoint.")
	flag.StringVar(&probeAddress, "health-probe-bind-address", "127.0.0.1:8081", "The address of the probes.")
	flag.BoolVar(&leaderElect, "leader-elect", false, "Run only one manager at a time.")
	flag.BoolVar(&secureMetrics, "metrics-secure", true, "Serve metrics over HTTPS.")
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.UseDevMode(true)))

	widgetsv1.AddToScheme(scheme.Scheme)
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics:                metrics.Options{BindAddress: metricsAddress, SecureServing: secureMetrics},
		HealthProbeBindAddress: probeAddress,
		LeaderElection:         leaderElect,
		LeaderElectionID:       "widgets.example.com",
		// As in the scaffold, no flag moves the port.
		WebhookServer: webhook.NewServer(webhook.Options{Host: "127.0.0.1"}),
	})
	if err == nil {
		err = errors.Join(controller.Setup(manager), widgetwebhook.Setup(manager), manager.AddReadyzCheck("readyz", healthz.Ping))
	}
	if err == nil {
		err = manager.Start(ctrl.SetupSignalHandler())
	}
	if err != nil {
		ctrl.Log.Error(err, "the manager has failed")
		os.Exit(1)
	}
}
