package main

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Widget is the typed form of fixtures/widget-crd.yaml.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              WidgetSpec   `json:"spec"`
	Status            WidgetStatus `json:"status,omitzero"`
}

// WidgetSpec has the size and variety of an ordinary application's spec.
type WidgetSpec struct {
	Image          string            `json:"image,omitempty"`
	Description    string            `json:"description,omitempty"`
	Owner          string            `json:"owner,omitempty"`
	Region         string            `json:"region,omitempty"`
	Zone           string            `json:"zone,omitempty"`
	Tier           string            `json:"tier,omitempty"`
	ServiceAccount string            `json:"serviceAccount,omitempty"`
	StorageClass   string            `json:"storageClass,omitempty"`
	CPU            string            `json:"cpu,omitempty"`
	Memory         string            `json:"memory,omitempty"`
	Endpoint       string            `json:"endpoint,omitempty"`
	Schedule       string            `json:"schedule,omitempty"`
	Replicas       int32             `json:"replicas"`
	Revision       int32             `json:"revision"`
	TimeoutSeconds int32             `json:"timeoutSeconds"`
	Priority       int32             `json:"priority"`
	Paused         bool              `json:"paused"`
	TLS            bool              `json:"tls"`
	Config         map[string]string `json:"config,omitempty"`
	Ports          []Port            `json:"ports,omitempty"`
}

// Port is one entry of spec.ports.
type Port struct {
	Name     string `json:"name"`
	Port     int32  `json:"port"`
	Protocol string `json:"protocol"`
}

// WidgetStatus is what the reconciler writes.
type WidgetStatus struct {
	ObservedGeneration int64  `json:"observedGeneration,omitempty"`
	Phase              string `json:"phase,omitempty"`
}

// WidgetList is a page of Widgets.
type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Widget `json:"items"`
}

func (w *Widget) deepCopyInto(out *Widget) {
	*out = *w
	w.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Config = maps.Clone(w.Spec.Config)
	out.Spec.Ports = slices.Clone(w.Spec.Ports)
}

// DeepCopyObject implements runtime.Object.
func (w *Widget) DeepCopyObject() runtime.Object {
	out := new(Widget)
	w.deepCopyInto(out)
	return out
}

// DeepCopyObject implements runtime.Object.
func (l *WidgetList) DeepCopyObject() runtime.Object {
	out := &WidgetList{TypeMeta: l.TypeMeta, Items: make([]Widget, len(l.Items))}
	l.ListMeta.DeepCopyInto(&out.ListMeta)
	for i := range l.Items {
		l.Items[i].deepCopyInto(&out.Items[i])
	}
	return out
}

func newScheme() *runtime.Scheme {
	version := schema.GroupVersion{Group: "bench.example.com", Version: "v1"}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(version, &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, version)
	return scheme
}
