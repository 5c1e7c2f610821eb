package controllers

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
)

const (
	podsPrefix   = "/core/pods"
	claimsPrefix = "/core/persistentvolumeclaims"

	// loopbackIP is the address of each Pod and load balancer, so that a test which dials one stays on its machine.
	loopbackIP = "127.0.0.1"
)

// readiness has, by storage prefix, the function that gives an object its healthy status. Each acts once
// for each generation, or only on a status that nobody has written, so a test can still write a failure.
var readiness = map[string]func(*builtin.Reader, *object) (runtime.Object, error){
	"/apps/deployments":  changing(readyDeployment),
	"/apps/replicasets":  changing(readyReplicaSet),
	"/apps/statefulsets": changing(readyStatefulSet),
	"/apps/daemonsets":   changing(readyDaemonSet),
	"/batch/jobs":        changing(completeJob),
	podsPrefix:           changing(runPod),
	claimsPrefix:         changing(bindClaim),
	"/core/services":     changing(exposeService),
}

// changing adapts a function that reports whether it changed its object. The result is nil if it did not.
func changing[T runtime.Object](change func(T) bool) func(*builtin.Reader, *object) (runtime.Object, error) {
	return func(objects *builtin.Reader, o *object) (runtime.Object, error) {
		obj, err := builtin.Get[T](objects, o.Namespace, o.Name)
		if err != nil || !change(obj) {
			return nil, err
		}
		return obj, nil
	}
}

// workloads makes no ReplicaSets and no Pods. Apart from giving a claim its volume, it writes only status.
type workloads struct {
	*Manager
	client client
	core   corev1client.CoreV1Interface
}

func newWorkloads(m *Manager) *workloads {
	const account = "workload-controller"
	return &workloads{m, m.clientFor(account), corev1client.NewForConfigOrDie(m.server.ConfigFor(account))}
}

func (w *workloads) observe(before, after *object) {
	switch {
	case after != nil && readiness[after.prefix] != nil:
		w.tasks.add("ready", after, always(func(ctx context.Context) error { return w.sync(ctx, w.index.latest(after)) }))
	case after == nil && before.prefix == claimsPrefix:
		w.tasks.add("reclaim", before, always(func(ctx context.Context) error { return w.reclaim(ctx, before) }))
	}
}

func (w *workloads) sync(ctx context.Context, o *object) error {
	switch {
	case o == nil:
		return nil
	case o.prefix == podsPrefix && ptr.Deref(o.DeletionGracePeriodSeconds, 0) > 0: // a kubelet would do this
		return w.client.delete(ctx, o, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	case o.deleting():
		return nil
	case o.prefix == claimsPrefix:
		if err := w.provision(ctx, o); err != nil {
			return err
		}
	}
	ready, err := readiness[o.prefix](w.server.Objects, o)
	if ready == nil {
		return err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(ready)
	if err != nil {
		return err
	}
	resource, err := w.client.at(o)
	if err != nil {
		return err
	}
	body := &unstructured.Unstructured{Object: content}
	body.SetGroupVersionKind(builtin.KindOf(ready))
	_, err = resource.UpdateStatus(ctx, body, metav1.UpdateOptions{})
	return err
}

func readyDeployment(d *appsv1.Deployment) bool {
	if d.Status.ObservedGeneration >= d.Generation {
		return false
	}
	n, now := *d.Spec.Replicas, metav1.Now()
	condition := func(kind appsv1.DeploymentConditionType, reason string) appsv1.DeploymentCondition {
		return appsv1.DeploymentCondition{Type: kind, Status: corev1.ConditionTrue, Reason: reason, LastUpdateTime: now, LastTransitionTime: now}
	}
	d.Status = appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
		Conditions: []appsv1.DeploymentCondition{
			condition(appsv1.DeploymentAvailable, "MinimumReplicasAvailable"),
			condition(appsv1.DeploymentProgressing, "NewReplicaSetAvailable"),
		},
	}
	return true
}

func readyReplicaSet(r *appsv1.ReplicaSet) bool {
	stale, n := r.Status.ObservedGeneration < r.Generation, *r.Spec.Replicas
	r.Status = appsv1.ReplicaSetStatus{
		ObservedGeneration: r.Generation, Replicas: n, FullyLabeledReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
	}
	return stale
}

func readyStatefulSet(s *appsv1.StatefulSet) bool {
	stale, n, revision := s.Status.ObservedGeneration < s.Generation, *s.Spec.Replicas, fmt.Sprintf("%s-%d", s.Name, s.Generation)
	s.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: s.Generation, Replicas: n, CurrentReplicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
		CurrentRevision: revision, UpdateRevision: revision,
	}
	return stale
}

// readyDaemonSet answers as in a cluster of one node.
func readyDaemonSet(d *appsv1.DaemonSet) bool {
	stale := d.Status.ObservedGeneration < d.Generation
	d.Status = appsv1.DaemonSetStatus{
		ObservedGeneration:     d.Generation,
		DesiredNumberScheduled: 1, CurrentNumberScheduled: 1, UpdatedNumberScheduled: 1, NumberReady: 1, NumberAvailable: 1,
	}
	return stale
}

// completeJob leaves alone the Jobs that the real controller does not run.
func completeJob(j *batchv1.Job) bool {
	parallelism := ptr.Deref(j.Spec.Parallelism, 1)
	completions := ptr.Deref(j.Spec.Completions, parallelism)
	paused := ptr.Deref(j.Spec.Suspend, false) || parallelism == 0 && ptr.Deref(j.Spec.Completions, 1) > 0
	foreign := ptr.Deref(j.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName
	if paused || foreign || j.Status.StartTime != nil || len(j.Status.Conditions) > 0 {
		return false
	}
	now := metav1.Now()
	j.Status = batchv1.JobStatus{
		StartTime: &now, CompletionTime: &now, Succeeded: completions,
		Ready: new(int32(0)), Terminating: new(int32(0)), UncountedTerminatedPods: &batchv1.UncountedTerminatedPods{},
	}
	if ptr.Deref(j.Spec.CompletionMode, "") == batchv1.IndexedCompletion {
		j.Status.CompletedIndexes = indexesBelow(completions)
	}
	if j.Spec.BackoffLimitPerIndex != nil {
		j.Status.FailedIndexes = new("")
	}
	for _, kind := range []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete} {
		j.Status.Conditions = append(j.Status.Conditions, batchv1.JobCondition{
			Type: kind, Status: corev1.ConditionTrue, Reason: batchv1.JobReasonCompletionsReached, LastProbeTime: now, LastTransitionTime: now,
		})
	}
	return true
}

// indexesBelow writes a range only for three or more, as the Job controller does.
func indexesBelow(n int32) string {
	if n > 2 {
		return fmt.Sprintf("0-%d", n-1)
	}
	return strings.Join([]string{"0", "1"}[:max(n, 0)], ",")
}

func runPod(p *corev1.Pod) bool {
	if p.Status.Phase != corev1.PodPending || len(p.Status.ContainerStatuses) > 0 || len(p.Spec.SchedulingGates) > 0 {
		return false
	}
	now := metav1.Now()
	p.Status.Phase, p.Status.StartTime, p.Status.Conditions = corev1.PodRunning, &now, nil
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	p.Status.HostIP, p.Status.HostIPs = loopbackIP, []corev1.HostIP{{IP: loopbackIP}}
	p.Status.PodIP, p.Status.PodIPs = loopbackIP, []corev1.PodIP{{IP: loopbackIP}}
	running := func(c corev1.Container) corev1.ContainerStatus {
		return corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		}
	}
	for _, c := range p.Spec.InitContainers {
		status := running(c)
		if ptr.Deref(c.RestartPolicy, "") != corev1.ContainerRestartPolicyAlways { // it is not a sidecar
			status.Started = new(false)
			status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: now, FinishedAt: now}}
		}
		p.Status.InitContainerStatuses = append(p.Status.InitContainerStatuses, status)
	}
	for _, c := range p.Spec.Containers {
		p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, running(c))
	}
	return true
}

func exposeService(s *corev1.Service) bool {
	waiting := s.Spec.Type == corev1.ServiceTypeLoadBalancer && len(s.Status.LoadBalancer.Ingress) == 0
	s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: loopbackIP}}
	return waiting
}
