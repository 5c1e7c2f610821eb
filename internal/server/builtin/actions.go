package builtin

import (
	"context"
	"fmt"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
)

// Reviewer answers the requests that are about users and their rights.
type Reviewer interface {
	// Review fills in the status of an access, rules, token or self-subject review.
	Review(ctx context.Context, review runtime.Object) error
	// IssueToken fills in the status of a request for a token.
	IssueToken(account *corev1.ServiceAccount, request *authenticationv1.TokenRequest) error
}

// call is a POST that does something, and stores no object of its own.
type call struct {
	parent   *registry.Store // nil unless it is to a subresource
	name     string
	body     runtime.Object
	dryRun   []string
	reviewer Reviewer
}

// actions are those calls, by the name of their resource.
var actions = map[string]func(context.Context, call) (runtime.Object, error){
	"pods/binding":              bind,
	"pods/eviction":             evict,
	"serviceaccounts/token":     issueToken,
	"localsubjectaccessreviews": answerReview,
	"selfsubjectaccessreviews":  answerReview,
	"selfsubjectreviews":        answerReview,
	"selfsubjectrulesreviews":   answerReview,
	"subjectaccessreviews":      answerReview,
	"tokenreviews":              answerReview,
}

type action struct {
	kind     schema.GroupVersionKind
	parent   *registry.Store
	reviewer Reviewer
	perform  func(context.Context, call) (runtime.Object, error)
}

func (a action) New() runtime.Object { return shared().new(a.kind) }
func (action) Destroy()              {}

func (a action) Create(
	ctx context.Context, name string, obj runtime.Object, admit rest.ValidateObjectFunc, options *metav1.CreateOptions,
) (runtime.Object, error) {
	if err := admit(ctx, obj.DeepCopyObject()); err != nil {
		return nil, err
	}
	return a.perform(ctx, call{parent: a.parent, name: name, body: obj, dryRun: options.DryRun, reviewer: a.reviewer})
}

// review is an action that is about no object.
type review struct{ action }

func (r review) Create(
	ctx context.Context, obj runtime.Object, admit rest.ValidateObjectFunc, options *metav1.CreateOptions,
) (runtime.Object, error) {
	return r.action.Create(ctx, "", obj, admit, options)
}

func created() *metav1.Status {
	return &metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusCreated}
}

func bind(ctx context.Context, c call) (runtime.Object, error) {
	return created(), rewrite(ctx, c.parent, c.name, nil, c.dryRun, &corev1.Pod{}, func(pod *corev1.Pod) error {
		if pod.Spec.NodeName != "" {
			return apierrors.NewConflict(corev1.Resource("pods/binding"), c.name,
				fmt.Errorf("pod %s is already assigned to node %q", c.name, pod.Spec.NodeName))
		}
		pod.Spec.NodeName = c.body.(*corev1.Binding).Target.Name
		pod.Status.Conditions = append(pod.Status.Conditions,
			corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()})
		return nil
	})
}

// evict deletes the Pod. It does not consult disruption budgets.
func evict(ctx context.Context, c call) (runtime.Object, error) {
	options := c.body.(*policyv1.Eviction).DeleteOptions
	if options == nil {
		options = &metav1.DeleteOptions{}
	}
	if len(c.dryRun) > 0 {
		options.DryRun = c.dryRun
	}
	_, _, err := c.parent.Delete(ctx, c.name, rest.ValidateAllObjectFunc, options)
	return created(), err
}

func issueToken(ctx context.Context, c call) (runtime.Object, error) {
	account, err := c.parent.Get(ctx, c.name, &metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return c.body, c.reviewer.IssueToken(account.(*corev1.ServiceAccount), c.body.(*authenticationv1.TokenRequest))
}

func answerReview(ctx context.Context, c call) (runtime.Object, error) {
	return c.body, c.reviewer.Review(ctx, c.body)
}
