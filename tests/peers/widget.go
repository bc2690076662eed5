package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func newWidget() *unstructured.Unstructured {
	widget := &unstructured.Unstructured{}
	widget.SetAPIVersion(*apiVersion)
	widget.SetKind("Widget")
	return widget
}

// widgetReconciler writes its shard's name into each Widget's ConfigMap. It finds that ConfigMap
// in its cache, so it succeeds only if somebody has given the ConfigMap the shard's label.
type widgetReconciler struct {
	client.Client
	shard string
}

func (r *widgetReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	widget := newWidget()
	if err := r.Get(ctx, request.NamespacedName, widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	fmt.Printf("start %s\n", request.Name)
	defer fmt.Printf("end %s\n", request.Name)

	// spec.holdOn names a shard on which the reconcile lasts until the field is removed.
	for r.isHeld(widget) {
		fmt.Printf("holding %s\n", request.Name)
		time.Sleep(100 * time.Millisecond)
		if err := r.Get(ctx, request.NamespacedName, widget); err != nil || ctx.Err() != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
	}

	page := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: request.Name}}
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, page, func() error {
		if *sign {
			page.Data = map[string]string{"shard": r.shard}
		}
		return ctrl.SetControllerReference(widget, page, r.Scheme())
	})
	return ctrl.Result{}, err
}

func (r *widgetReconciler) isHeld(widget *unstructured.Unstructured) bool {
	shard, _, _ := unstructured.NestedString(widget.Object, "spec", "holdOn")
	return shard == r.shard
}
