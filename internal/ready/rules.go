package ready

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// rules say what ready means for each kind. A kind with no row is judged by builtIn or custom.
var rules = map[schema.GroupKind]func(subject) Verdict{
	{Kind: "Pod"}:                   pod,
	{Kind: "PersistentVolumeClaim"}: claim,
	{Kind: "ReplicationController"}: replicationController,

	{Group: "apps", Kind: "Deployment"}:  deployment,
	{Group: "apps", Kind: "StatefulSet"}: statefulSet,
	{Group: "apps", Kind: "DaemonSet"}:   daemonSet,
	{Group: "batch", Kind: "Job"}:        job,
	{Group: "batch", Kind: "CronJob"}:    cronJob,

	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}: definition,
	{Group: "apiregistration.k8s.io", Kind: "APIService"}:             apiService,
	{Group: "source.toolkit.fluxcd.io", Kind: "HelmRepository"}:       helmRepository,
}

// The types of condition that mean the same on every kind.
var (
	// mustHold keep an object from being ready unless they are True.
	mustHold = []string{"Ready", "Available", "Healthy", "Synced", "Reconciled", "Succeeded", "Accepted", "Programmed", "ResolvedRefs"}
	// troubles keep it from being ready while they are True. It may recover.
	troubles = []string{"Degraded", "Unavailable", "Error", "ReplicaFailure"}
	// failures end the wait when they are True.
	failures = []string{"Failed", "Stalled", "Denied"}
)

// phaseFields are where controllers sum an object up in one word.
var phaseFields = [][]string{{"status", "phase"}, {"status", "state"}, {"status", "health"}, {"status", "health", "status"}}

// Those words, in lower case.
var (
	failedPhases     = []string{"failed", "failure", "lost"}
	troubledPhases   = []string{"error", "degraded", "unavailable", "unhealthy", "notready", "missing", "red"}
	unfinishedPhases = []string{"pending", "progressing", "provisioning", "creating", "initializing", "updating"}
)

// judge returns the verdict on an object that exists. The criterion may be empty.
func (s subject) judge(criterion string) Verdict {
	kind := s.GroupVersionKind().GroupKind()
	isBuiltIn := scheme.Scheme.IsGroupRegistered(kind.Group)
	rule := rules[kind]
	switch {
	case rule != nil:
	case isBuiltIn:
		rule = builtIn
	default:
		rule = custom
	}
	switch {
	case s.GetDeletionTimestamp() != nil:
		return pending("it is being deleted")
	case criterion == "":
		return rule(s)
	}
	verdict := s.meets(criterion)
	if verdict.State == Ready || !isBuiltIn {
		return verdict // The user may have written the criterion because we misread this kind.
	}
	if usual := rule(s); usual.State == Failed {
		return usual
	}
	return verdict
}

// builtIn asks kstatus, which overlooks most failures, and then looks for those.
func builtIn(s subject) Verdict {
	if s.behind() {
		return s.awaitGeneration()
	}
	verdict := s.byKstatus(s.withoutOutdated())
	if verdict.State != Ready {
		return verdict
	}
	if failure, found := s.failure(); found {
		return failed(failure)
	}
	if trouble, found := s.trouble(); found {
		return pending("%s", trouble)
	}
	return verdict
}

// byKstatus adds to kstatus's count of replicas what a controller said went wrong.
func (s subject) byKstatus(object tree.Map) Verdict {
	result, err := status.Compute(&unstructured.Unstructured{Object: object})
	if err != nil {
		return pending("its status cannot be read: %v", err)
	}
	message := result.Message
	if c, found := s.find("True", slices.Concat(failures, troubles)...); found && !strings.Contains(message, c.message) {
		message += ": " + c.message
	}
	switch result.Status {
	case status.CurrentStatus:
		return Verdict{State: Ready}
	case status.FailedStatus:
		return failed(message)
	}
	return pending("%s", message)
}

// failure returns what says that the object has failed.
func (s subject) failure() (string, bool) {
	if c, found := s.find("True", failures...); found {
		return c.String(), true
	}
	if c, found := s.find("False", "Progressing"); found && c.reason == "ProgressDeadlineExceeded" {
		return c.String(), true
	}
	return s.phaseIn(failedPhases)
}

// trouble returns what says that the object is unavailable or degraded.
func (s subject) trouble() (string, bool) {
	if c, found := s.find("True", troubles...); found {
		return c.String(), true
	}
	if c, found := s.find("False", "Ready", "Available"); found && !c.isAboutAPause() {
		return c.String(), true
	}
	return s.phaseIn(troubledPhases)
}

func (c condition) isAboutAPause() bool {
	reason := strings.ToLower(c.reason)
	return strings.Contains(reason, "paused") || strings.Contains(reason, "suspended")
}

func (s subject) phaseIn(phases []string) (string, bool) {
	for _, field := range phaseFields {
		if word := s.text(field...); slices.Contains(phases, strings.ToLower(word)) {
			detail := cmp.Or(s.text("status", "message"), s.text("status", "reason"))
			return withDetail(strings.Join(field, ".")+" is "+word, detail), true
		}
	}
	return "", false
}

func pod(s subject) Verdict {
	switch phase := s.text("status", "phase"); {
	case phase == "Succeeded":
		return Verdict{State: Ready}
	case phase == "Failed":
		failure, _ := s.failure()
		return failed(failure)
	case len(tree.Field[[]any](s.Object, "spec", "schedulingGates")) > 0:
		return heldBack("it has scheduling gates, so it does not start until they are removed")
	}
	return builtIn(s)
}

func claim(s subject) Verdict {
	if s.text("status", "phase") == "Lost" {
		return failed("it has lost its volume")
	}
	verdict, annotations := builtIn(s), s.GetAnnotations()
	class := cmp.Or(annotations["volume.beta.kubernetes.io/storage-class"], s.text("spec", "storageClassName"))
	// The scheduler selects a node once there is a consumer.
	bindsNow := s.text("spec", "volumeName") != "" || annotations["volume.kubernetes.io/selected-node"] != ""
	if verdict.State != Pending || class == "" || bindsNow {
		return verdict
	}
	switch waits, err := s.bindsOnFirstUse(class); {
	case err != nil:
		return pending("%s; cannot tell whether it waits for its first consumer: %v", verdict.Reason, err).until(s.now.Add(pollInterval))
	case waits:
		return heldBack("it waits for its first consumer, and gets no volume until a pod uses it")
	}
	return verdict
}

func replicationController(s subject) Verdict {
	verdict := builtIn(s)
	if have, want := s.count("status", "availableReplicas"), s.count("spec", "replicas"); verdict.State == Ready && have < want {
		return pending("Available: %d/%d", have, want)
	}
	return verdict
}

// heldRollout judges a workload whose pods are not being replaced. It needs all of them all the same.
func (s subject) heldRollout(why string, available, updated, wanted int64) Verdict {
	if s.observed < s.GetGeneration() {
		return s.awaitGeneration()
	}
	if failure, found := s.failure(); found {
		return failed(failure)
	}
	if available < wanted {
		return pending("Available: %d/%d, and %s", available, wanted, why)
	}
	if trouble, found := s.trouble(); found {
		return pending("%s", trouble)
	}
	if updated < wanted {
		return heldBack(fmt.Sprintf("%s, so only %d of %d pods have the new template", why, updated, wanted))
	}
	return Verdict{State: Ready}
}

const onDelete = "its update strategy is OnDelete"

func deployment(s subject) Verdict {
	if s.text("spec", "paused") != "true" {
		return builtIn(s)
	}
	available, updated := s.count("status", "availableReplicas"), s.count("status", "updatedReplicas")
	return s.heldRollout("it is paused", available, updated, s.count("spec", "replicas"))
}

func statefulSet(s subject) Verdict {
	available, updated, wanted := s.count("status", "readyReplicas"), s.count("status", "updatedReplicas"), s.count("spec", "replicas")
	if s.count("spec", "minReadySeconds") > 0 {
		available = s.count("status", "availableReplicas")
	}
	if s.text("spec", "updateStrategy", "type") == "OnDelete" {
		return s.heldRollout(onDelete, available, updated, wanted)
	}
	verdict := builtIn(s)
	switch partition := s.count("spec", "updateStrategy", "rollingUpdate", "partition"); {
	case verdict.State != Ready:
	case available < wanted:
		return pending("Available: %d/%d", available, wanted)
	case partition > 0:
		return s.heldRollout(fmt.Sprintf("its rollout stops at partition %d", partition), available, updated, wanted)
	}
	return verdict
}

func daemonSet(s subject) Verdict {
	if s.text("spec", "updateStrategy", "type") != "OnDelete" {
		return builtIn(s)
	}
	available, updated := s.count("status", "numberAvailable"), s.count("status", "updatedNumberScheduled")
	return s.heldRollout(onDelete, available, updated, s.count("status", "desiredNumberScheduled"))
}

// job corrects kstatus, to which a Job is ready as soon as it starts. A pipeline that
// waits for a migration wants to know how it ended.
func job(s subject) Verdict {
	verdict := builtIn(s)
	_, complete := s.find("True", "Complete")
	failing, isFailing := s.find("True", "FailureTarget")
	switch {
	case complete || verdict.State == Failed:
		return verdict
	case isFailing:
		return failed(failing.String())
	case s.text("spec", "suspend") == "true":
		return heldBack("it is suspended, so it has not completed")
	case verdict.State == Ready:
		return pending("Job in progress. succeeded: %d, active: %d, failed: %d",
			s.count("status", "succeeded"), s.count("status", "active"), s.count("status", "failed"))
	}
	return verdict
}

func cronJob(s subject) Verdict {
	if s.text("spec", "suspend") == "true" {
		return heldBack("it is suspended, so it starts no Jobs")
	}
	return Verdict{State: Ready}
}

// definition keeps the conditions of older generations: a CRD that was established stays so.
func definition(s subject) Verdict { return s.byKstatus(s.Object) }

func apiService(s subject) Verdict {
	if _, available := s.find("True", "Available"); available {
		return Verdict{State: Ready}
	}
	trouble, _ := s.trouble()
	return pending("%s", cmp.Or(trouble, "the server has not found it available yet"))
}

// helmRepository knows that Flux writes no status for an OCI repository, although the kind has a Ready column.
func helmRepository(s subject) Verdict {
	if s.text("spec", "type") == "oci" && len(s.current)+len(s.outdated) == 0 {
		return Verdict{State: Ready}
	}
	return custom(s)
}
