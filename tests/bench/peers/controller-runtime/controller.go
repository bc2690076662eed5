package main

import (
	"context"
	"fmt"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

const workers = 5

type reconciler struct {
	client      client.Client
	reportEvery int64
	count       atomic.Int64
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var widget Widget
	if err := r.client.Get(ctx, request.NamespacedName, &widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if widget.Status.ObservedGeneration != widget.Generation {
		if err := r.markReady(ctx, &widget); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
	}
	if count := r.count.Add(1); count%r.reportEvery == 0 {
		fmt.Println("reconciled", count)
	}
	return ctrl.Result{}, nil
}

// markReady sends a literal patch, which saves the copy and the two encodings of client.MergeFrom.
// The reply goes into a new object, because widget shares its maps with the cache.
func (r *reconciler) markReady(ctx context.Context, widget *Widget) error {
	patch := fmt.Appendf(nil, `{"status":{"observedGeneration":%d,"phase":"Ready"}}`, widget.Generation)
	reply := &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: widget.Namespace, Name: widget.Name}}
	return r.client.Status().Patch(ctx, reply, client.RawPatch(types.MergePatchType, patch))
}

func runController(ctx context.Context, namespace string, reportEvery int64) error {
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	config.QPS = -1
	config.DisableCompression = true // On loopback, inflating a list only costs CPU.

	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:  newScheme(),
		Metrics: metrics.Options{BindAddress: "0"},
		Cache: cache.Options{
			DefaultNamespaces:            map[string]cache.Config{namespace: {}},
			DefaultTransform:             cache.TransformStripManagedFields(),
			DefaultUnsafeDisableDeepCopy: new(true),
		},
	})
	if err != nil {
		return err
	}
	err = ctrl.NewControllerManagedBy(manager).
		For(&Widget{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(&reconciler{client: manager.GetClient(), reportEvery: reportEvery})
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}
