// Command plain is a controller-runtime controller as most are written: it watches every Widget,
// has one Lease, and has no flag for a selector. It gives each Widget a ConfigMap.
//
// A Widget's spec.sleepMs is how long its reconcile takes, and spec.requeueAfterMs how soon the
// next follows. PROBE_JOURNAL, PROBE_ID and PROBE_SHARD mean what they do in programs/probe.c. The
// journal has one more event, "blind": the ConfigMap that another process made was not in view.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

var (
	namespace      = flag.String("namespace", "", "watch only here")
	apiVersion     = flag.String("api-version", "test.shardfleet.io/v1", "that of the Widgets")
	workers        = flag.Int("workers", 4, "reconciles at once")
	leaderElect    = flag.Bool("leader-elect", false, "contend for a Lease")
	leaseName      = flag.String("leader-election-id", "plain-peer", "its name")
	leaseNamespace = flag.String("leader-election-namespace", "", "by default, the pod's")
	metricsAddress = flag.String("metrics-bind-address", "0", "serve /metrics here")
	probeAddress   = flag.String("health-probe-bind-address", "0", "serve /healthz and /readyz here")
)

func newWidget() *unstructured.Unstructured {
	widget := &unstructured.Unstructured{}
	widget.SetAPIVersion(*apiVersion)
	widget.SetKind("Widget")
	return widget
}

func specDuration(widget *unstructured.Unstructured, field string) time.Duration {
	milliseconds, _, _ := unstructured.NestedInt64(widget.Object, "spec", field)
	return time.Duration(milliseconds) * time.Millisecond
}

type reconciler struct {
	client.Client
	journal io.Writer
	process string
}

func (r *reconciler) record(event string, widget client.Object) {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	fmt.Fprintln(r.journal, now.Nano()/1000, os.Getenv("PROBE_ID"), event, "widget",
		client.ObjectKeyFromObject(widget), widget.GetUID(), widget.GetGeneration())
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	widget := newWidget()
	if err := r.Get(ctx, request.NamespacedName, widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	r.record("start", widget)
	defer r.record("end", widget)
	if err := r.makePage(ctx, widget); err != nil {
		return ctrl.Result{}, err
	}
	time.Sleep(specDuration(widget, "sleepMs")) // deaf to cancellation, as a tool's run can be
	return ctrl.Result{RequeueAfter: specDuration(widget, "requeueAfterMs")}, r.report(ctx, widget)
}

func (r *reconciler) makePage(ctx context.Context, widget *unstructured.Unstructured) error {
	page := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: widget.GetNamespace(), Name: widget.GetName()}}
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, page, func() error {
		last, _, _ := unstructured.NestedString(widget.Object, "status", "process")
		if page.UID == "" && last != "" && last != r.process {
			r.record("blind", widget)
		}
		return ctrl.SetControllerReference(widget, page, r.Scheme())
	})
	return err
}

func (r *reconciler) report(ctx context.Context, widget *unstructured.Unstructured) error {
	status := map[string]any{
		"observedGeneration": widget.GetGeneration(),
		"shard":              os.Getenv("PROBE_SHARD"),
		"process":            r.process,
	}
	if fmt.Sprint(widget.Object["status"]) == fmt.Sprint(status) {
		return nil
	}
	patch := client.MergeFrom(widget.DeepCopy())
	widget.Object["status"] = status
	return r.Status().Patch(ctx, widget, patch)
}

func run() error {
	options := ctrl.Options{
		Metrics:                 server.Options{BindAddress: *metricsAddress},
		HealthProbeBindAddress:  *probeAddress,
		Client:                  client.Options{Cache: &client.CacheOptions{Unstructured: true}},
		LeaderElection:          *leaderElect,
		LeaderElectionNamespace: *leaseNamespace,
		LeaderElectionID:        *leaseName,
	}
	if *namespace != "" {
		options.Cache.DefaultNamespaces = map[string]cache.Config{*namespace: {}}
	}
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err != nil {
		return err
	}
	r := &reconciler{manager.GetClient(), os.Stdout, strconv.FormatInt(time.Now().UnixNano(), 36)}
	if path := os.Getenv("PROBE_JOURNAL"); path != "" {
		if r.journal, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
			return err
		}
	}
	err = errors.Join(
		manager.AddHealthzCheck("ping", healthz.Ping),
		manager.AddReadyzCheck("ping", healthz.Ping),
		ctrl.NewControllerManagedBy(manager).
			For(newWidget(), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			Owns(&corev1.ConfigMap{}).
			WithOptions(controller.Options{MaxConcurrentReconciles: *workers}).
			Complete(r),
	)
	if err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

func main() {
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "plain:", err)
		os.Exit(1)
	}
}
