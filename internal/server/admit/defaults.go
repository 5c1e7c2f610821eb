package admit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/utils/ptr"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
)

// A fill changes an object that is being written. The old one is nil in a create. An error forbids the write.
type fill func(objects *builtin.Reader, obj, old runtime.Object) error

// on makes a fill for one type.
func on[T runtime.Object](change func(objects *builtin.Reader, obj, old T) error) fill {
	return func(objects *builtin.Reader, obj, old runtime.Object) error {
		typed, ok := obj.(T)
		if !ok {
			return nil
		}
		typedOld, _ := old.(T)
		return change(objects, typed, typedOld)
	}
}

func defaulting(name string, f fill) plugin {
	return plugin{name: name, writes: unchanging, objectDefault: true, build: func(_ context.Context, s Server) (admission.Interface, error) {
		return filler{admission.NewHandler(admission.Create, admission.Update), s.Objects, f}, nil
	}}
}

type filler struct {
	*admission.Handler
	objects *builtin.Reader
	fill    fill
}

func (f filler) Admit(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if a.GetSubresource() != "" {
		return nil
	}
	old := a.GetOldObject()
	if a.GetOperation() == admission.Create {
		old = nil // an apply that creates has an empty one
	}
	if err := f.fill(f.objects, a.GetObject(), old); err != nil {
		return admission.NewForbidden(a, err)
	}
	return nil
}

func taintNewNode(_ *builtin.Reader, node, old *corev1.Node) error {
	notReady := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
	if old == nil && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&notReady) }) {
		node.Spec.Taints = append(node.Spec.Taints, notReady)
	}
	return nil
}

func setPriority(objects *builtin.Reader, pod, old *corev1.Pod) error {
	spec := &pod.Spec
	if old != nil {
		spec.Priority, spec.PreemptionPolicy = cmp.Or(spec.Priority, old.Spec.Priority), cmp.Or(spec.PreemptionPolicy, old.Spec.PreemptionPolicy)
		return nil
	}
	class, err := priorityClass(objects, spec.PriorityClassName)
	if err != nil {
		return err
	}
	// The messages are a real server's, because tests match them.
	const conflict = "the %s (%v) must not be provided in pod spec; priority admission controller computed %v from the given PriorityClass name"
	policy := ptr.Deref(class.PreemptionPolicy, corev1.PreemptLowerPriority)
	if given := ptr.Deref(spec.Priority, class.Value); given != class.Value {
		return fmt.Errorf(conflict, "integer value of priority", given, class.Value)
	}
	if given := ptr.Deref(spec.PreemptionPolicy, policy); given != policy {
		return fmt.Errorf(conflict, "string value of PreemptionPolicy", given, policy)
	}
	spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = class.Name, new(class.Value), &policy
	return nil
}

// priorityClass returns, for no name, the default class or else an empty one.
func priorityClass(objects *builtin.Reader, name string) (*schedulingv1.PriorityClass, error) {
	if name != "" {
		class, err := builtin.Get[*schedulingv1.PriorityClass](objects, "", name)
		if apierrors.IsNotFound(err) {
			err = fmt.Errorf("no PriorityClass with name %s was found", name)
		}
		return class, err
	}
	classes, err := builtin.List[*schedulingv1.PriorityClass](objects)
	classes = slices.DeleteFunc(classes, func(c *schedulingv1.PriorityClass) bool { return !c.GlobalDefault })
	if len(classes) == 0 {
		return &schedulingv1.PriorityClass{}, err
	}
	return slices.MinFunc(classes, func(a, b *schedulingv1.PriorityClass) int { return cmp.Compare(a.Value, b.Value) }), nil
}

func tolerateLostNodes(_ *builtin.Reader, pod, _ *corev1.Pod) error {
	given := pod.Spec.Tolerations
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		covers := func(t corev1.Toleration) bool {
			return cmp.Or(t.Key, key) == key && cmp.Or(t.Effect, corev1.TaintEffectNoExecute) == corev1.TaintEffectNoExecute
		}
		if !slices.ContainsFunc(given, covers) {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
				Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
			})
		}
	}
	return nil
}

func setStorageClass(objects *builtin.Reader, claim, old *corev1.PersistentVolumeClaim) (err error) {
	if old == nil && claim.Spec.StorageClassName == nil && !metav1.HasAnnotation(claim.ObjectMeta, corev1.BetaStorageClassAnnotation) {
		claim.Spec.StorageClassName, err = defaultClass[*storagev1.StorageClass](objects,
			"storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")
	}
	return err
}

func setIngressClass(objects *builtin.Reader, ingress, old *networkingv1.Ingress) (err error) {
	if old == nil && ingress.Spec.IngressClassName == nil && !metav1.HasAnnotation(ingress.ObjectMeta, "kubernetes.io/ingress.class") {
		ingress.Spec.IngressClassName, err = defaultClass[*networkingv1.IngressClass](objects, networkingv1.AnnotationIsDefaultIngressClass)
	}
	return err
}

// defaultClass returns the name of the newest class on which one of the annotations is true, or nil.
func defaultClass[T interface {
	runtime.Object
	metav1.Object
}](objects *builtin.Reader, annotations ...string) (*string, error) {
	classes, err := builtin.List[T](objects)
	classes = slices.DeleteFunc(classes, func(class T) bool {
		return !slices.ContainsFunc(annotations, func(key string) bool { return class.GetAnnotations()[key] == "true" })
	})
	if len(classes) == 0 {
		return nil, err
	}
	newest := slices.MaxFunc(classes, func(a, b T) int { return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time) })
	return new(newest.GetName()), nil
}

func protectStorage(_ *builtin.Reader, obj, old runtime.Object) error {
	protect := func(meta *metav1.ObjectMeta, finalizer string) {
		if old == nil && !slices.Contains(meta.Finalizers, finalizer) {
			meta.Finalizers = append(meta.Finalizers, finalizer)
		}
	}
	switch obj := obj.(type) {
	case *corev1.PersistentVolumeClaim:
		protect(&obj.ObjectMeta, builtin.ClaimProtection)
	case *corev1.PersistentVolume:
		protect(&obj.ObjectMeta, builtin.VolumeProtection)
	}
	return nil
}
