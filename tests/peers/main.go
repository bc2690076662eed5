// Command peer is an ordinary controller-runtime controller that knows nothing of shardfleet. It
// gives each Widget a ConfigMap, and logs the start and end of each reconcile.
//
// With --watch-label-selector it shards as Flux's controllers do. With --controllerring it speaks
// the protocol of kubernetes-controller-sharding's shard library (see controllerring.go).
package main

import (
	"cmp"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var (
	namespace = flag.String("namespace", "", "the namespace of the Widgets and the Lease")
	shard     = flag.String("shard", "", "this shard's name")
	selector  = flag.String("watch-label-selector", "", "watch only these objects")
	ring      = flag.String("controllerring", "", "join this ring, with a Lease per process")

	// For the benchmarks.
	apiVersion     = flag.String("api-version", "test.shardfleet.io/v1", "that of the Widgets")
	leaseNamespace = flag.String("lease-namespace", "", "the ring's, if it is not --namespace")
	sign           = flag.Bool("sign", true, "write the shard's name into each ConfigMap")
)

// fluxLeaseName names a Lease as Flux's controllers do when they are given a selector.
func fluxLeaseName(controller, selector string) string {
	sum := sha256.Sum256([]byte(selector))
	return fmt.Sprintf("%s-leader-election-%x", controller, sum[:4])
}

func managerOptions(watched labels.Selector) ctrl.Options {
	return ctrl.Options{
		Metrics: server.Options{BindAddress: "0"},
		Cache: cache.Options{
			DefaultNamespaces:    map[string]cache.Config{*namespace: {}},
			DefaultLabelSelector: watched,
		},
		Client:                        client.Options{Cache: &client.CacheOptions{Unstructured: true}},
		LeaderElection:                true,
		LeaderElectionNamespace:       *namespace,
		LeaderElectionID:              fluxLeaseName("peer", *selector),
		LeaderElectionReleaseOnCancel: true,
	}
}

func run() error {
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	if *ring != "" {
		*selector = shardLabel(*ring) + "=" + *shard
	}
	watched, err := labels.Parse(*selector)
	if err != nil {
		return err
	}
	options := managerOptions(watched)
	if *ring != "" {
		options.LeaderElectionResourceLockInterface, err = shardLease(config, cmp.Or(*leaseNamespace, *namespace), *ring, *shard)
		if err != nil {
			return err
		}
	}
	manager, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}

	var reconciler reconcile.Reconciler = &widgetReconciler{manager.GetClient(), *shard}
	if *ring != "" {
		reconciler = &drainer{manager.GetClient(), *ring, reconciler}
	}
	err = ctrl.NewControllerManagedBy(manager).
		For(newWidget()).
		Owns(&corev1.ConfigMap{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4}).
		Complete(reconciler)
	if err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

func main() {
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "peer:", err)
		os.Exit(1)
	}
}
