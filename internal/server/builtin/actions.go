package builtin

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
)

// User is who every request comes from.
const User = "admin"

// call is a POST that does something, and stores no object of its own.
type call struct {
	parent *registry.Store // nil unless it is to a subresource
	name   string
	body   runtime.Object
	dryRun []string
}

// actions are those calls, by the name of their resource.
var actions = map[string]func(context.Context, call) (runtime.Object, error){
	"pods/binding":             bind,
	"pods/eviction":            evict,
	"serviceaccounts/token":    issueToken,
	"selfsubjectaccessreviews": allow,
	"selfsubjectreviews":       identify,
}

type action struct {
	kind    schema.GroupVersionKind
	parent  *registry.Store
	perform func(context.Context, call) (runtime.Object, error)
}

func (a action) New() runtime.Object { return shared().new(a.kind) }
func (action) Destroy()              {}

func (a action) Create(ctx context.Context, name string, obj runtime.Object, _ rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	return a.perform(ctx, call{parent: a.parent, name: name, body: obj, dryRun: options.DryRun})
}

// review is an action that is about no object.
type review struct{ action }

func (r review) Create(ctx context.Context, obj runtime.Object, _ rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	return r.action.Create(ctx, "", obj, nil, options)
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

// issueToken returns a token that nothing accepts.
func issueToken(ctx context.Context, c call) (runtime.Object, error) {
	if _, err := c.parent.Get(ctx, c.name, &metav1.GetOptions{}); err != nil {
		return nil, err
	}
	token := c.body.(*authenticationv1.TokenRequest)
	if token.Spec.ExpirationSeconds == nil {
		token.Spec.ExpirationSeconds = new(int64(time.Hour / time.Second))
	}
	token.Name = c.name
	token.Status = authenticationv1.TokenRequestStatus{
		Token:               rand.Text(),
		ExpirationTimestamp: metav1.NewTime(time.Now().Add(time.Duration(*token.Spec.ExpirationSeconds) * time.Second)),
	}
	return token, nil
}

func allow(_ context.Context, c call) (runtime.Object, error) { //nolint:unparam // Every action has this type.
	c.body.(*authorizationv1.SelfSubjectAccessReview).Status.Allowed = true
	return c.body, nil
}

func identify(_ context.Context, c call) (runtime.Object, error) { //nolint:unparam // Every action has this type.
	c.body.(*authenticationv1.SelfSubjectReview).Status.UserInfo = authenticationv1.UserInfo{
		Username: User, Groups: []string{user.SystemPrivilegedGroup, user.AllAuthenticated},
	}
	return c.body, nil
}
