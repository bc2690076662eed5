package main

// A shard's side of the ControllerRing protocol, which in a real program comes from the shard
// library of github.com/timebertt/kubernetes-controller-sharding. This file does not import that
// module: it makes the same requests.

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const ringDomain = "alpha.sharding.timebertt.dev"

func shardLabel(ring string) string { return "shard." + ringDomain + "/" + ring }
func drainLabel(ring string) string { return "drain." + ringDomain + "/" + ring }

// shardLease is a Lease whose name and holder are both the shard's name, labelled with its ring.
func shardLease(config *rest.Config, namespace, ring, shard string) (resourcelock.Interface, error) {
	leases, err := coordination.NewForConfig(config)
	return &resourcelock.LeaseLock{
		Client:     leases,
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: shard},
		LockConfig: resourcelock.ResourceLockConfig{Identity: shard},
		Labels:     map[string]string{ringDomain + "/controllerring": ring},
	}, err
}

// drainer gives up a Widget that has the drain label, by removing that and the shard label. The
// work queue runs one reconcile of a key at a time, so none is under way when it does.
type drainer struct {
	client.Client
	ring  string
	inner reconcile.Reconciler
}

func (d *drainer) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	widget := newWidget()
	if err := d.Get(ctx, request.NamespacedName, widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if _, draining := widget.GetLabels()[drainLabel(d.ring)]; !draining {
		return d.inner.Reconcile(ctx, request)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"labels":{%q:null,%q:null}}}`,
		widget.GetResourceVersion(), shardLabel(d.ring), drainLabel(d.ring))
	return ctrl.Result{}, d.Patch(ctx, widget, client.RawPatch(types.MergePatchType, patch))
}
