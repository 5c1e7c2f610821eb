package protect

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/admission"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	// recordVersion is the value of a record's label.
	recordVersion = "1"

	// The server gives no token for less than shortestUnlock.
	shortestUnlock = 10 * time.Minute
	maxReasonBytes = 1024
)

// An Unlock is the record of one call of [Client.Unlock].
type Unlock struct {
	// Secret, in kube-system, holds the record. Deleting it revokes the credentials.
	Secret string    `json:"secret"`
	User   string    `json:"user"`
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
	// Account is the service account in kube-system that the credentials are of. Only [Client.Unlock] sets it.
	Account string `json:"-"`
}

// UnlockOptions are those of [Client.Unlock]. Both are required.
type UnlockOptions struct {
	// For is how long the credentials last: from ten minutes to a day.
	For    time.Duration
	Reason string
}

// Unlock records who asks and why, and returns short-lived credentials that pass the policy.
//
// A caller with the Role fieldwarden-unlock in kube-system gets those of the service account
// fieldwarden-unlocked, which has only the rights that an administrator has given it. A caller
// who may get any token in kube-system gets credentials that may change every object.
func (c *Client) Unlock(ctx context.Context, options UnlockOptions) (*rest.Config, Unlock, error) {
	switch {
	case options.For < shortestUnlock || options.For > admission.LongestUnlock:
		return nil, Unlock{}, fmt.Errorf("an unlock lasts from 10m, which is the server's minimum, to 24h, and not %s", options.For)
	case strings.TrimSpace(options.Reason) == "" || len(options.Reason) > maxReasonBytes:
		return nil, Unlock{}, fmt.Errorf("an unlock needs a reason, of at most %d bytes", maxReasonBytes)
	}
	caller, err := post(ctx, c.dynamic.Resource(authenticationv1.SchemeGroupVersion.WithResource("selfsubjectreviews")),
		&authenticationv1.SelfSubjectReview{TypeMeta: typeOf(authenticationv1.SchemeGroupVersion, "SelfSubjectReview")})
	if err != nil {
		return nil, Unlock{}, fmt.Errorf("asking the server who you are: %w", err)
	}
	// The unlock policy checks the end against the server's clock, which may differ from ours.
	now := caller.CreationTimestamp.Time
	if now.IsZero() {
		now = time.Now()
	}
	unlock := Unlock{User: caller.Status.UserInfo.Username, Reason: options.Reason, Until: now.Add(options.For)}
	unlock.Secret = admission.RecordName(unlock.Until, unlock.User, strings.ToLower(rand.Text()[:5]))
	if unlock.Account, err = c.accountFor(ctx, unlock.User); err != nil {
		return nil, Unlock{}, err
	}
	if _, err := post(ctx, c.inUnlockNamespace("secrets"), recordOf(unlock)); err != nil {
		return nil, Unlock{}, fmt.Errorf("recording the unlock: %w", err)
	}
	token, err := c.token(ctx, unlock, options.For)
	if err != nil {
		return nil, Unlock{}, fmt.Errorf("asking for a token: %w", err)
	}
	unlock.Until = token.ExpirationTimestamp.UTC() // The server may have a lower limit.
	config := rest.AnonymousClientConfig(c.config)
	config.BearerToken = token.Token
	return config, unlock, nil
}

// accountFor returns the account with the most rights that RBAC gives the caller a token of.
func (c *Client) accountFor(ctx context.Context, user string) (string, error) {
	for _, account := range []string{admission.AdminUnlockAccount, admission.UnlockAccount} {
		access, err := post(ctx, c.dynamic.Resource(authorizationv1.SchemeGroupVersion.WithResource("selfsubjectaccessreviews")),
			&authorizationv1.SelfSubjectAccessReview{
				TypeMeta: typeOf(authorizationv1.SchemeGroupVersion, "SelfSubjectAccessReview"),
				Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
					Verb: "create", Namespace: admission.UnlockNamespace, Resource: "serviceaccounts", Subresource: "token", Name: account,
				}},
			})
		if err != nil {
			return "", fmt.Errorf("asking the server for your rights: %w", err)
		}
		if !access.Status.Allowed {
			continue
		}
		// The Role exists only while protect is on, but an administrator needs no Role.
		if account == admission.AdminUnlockAccount {
			if _, err := c.inUnlockNamespace("serviceaccounts").Get(ctx, account, metav1.GetOptions{}); apierrors.IsNotFound(err) {
				return "", errors.New("there is nothing to unlock: protect is not on in this cluster")
			}
		}
		return account, nil
	}
	return "", fmt.Errorf("the user %q may not unlock: that needs the Role %s in %s", user, unlockName, admission.UnlockNamespace)
}

func (c *Client) inUnlockNamespace(resource string) dynamic.ResourceInterface {
	return c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(admission.UnlockNamespace)
}

// token asks for a token that is valid only while the unlock's record exists.
func (c *Client) token(ctx context.Context, unlock Unlock, lifetime time.Duration) (authenticationv1.TokenRequestStatus, error) {
	record := &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: unlock.Secret}
	answer, err := post(ctx, c.inUnlockNamespace("serviceaccounts"), &authenticationv1.TokenRequest{
		TypeMeta: typeOf(authenticationv1.SchemeGroupVersion, "TokenRequest"), ObjectMeta: metav1.ObjectMeta{Name: unlock.Account},
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds())), BoundObjectRef: record},
	}, "token")
	if err != nil {
		return authenticationv1.TokenRequestStatus{}, err
	}
	return answer.Status, nil
}

func recordOf(unlock Unlock) *corev1.Secret {
	return &corev1.Secret{TypeMeta: typeOf(corev1.SchemeGroupVersion, "Secret"), ObjectMeta: metav1.ObjectMeta{
		Name: unlock.Secret, Labels: map[string]string{admission.RecordLabel: recordVersion},
		Annotations: map[string]string{admission.RecordUser: unlock.User, admission.RecordReason: unlock.Reason},
	}}
}

func (c *Client) unlockRecords(ctx context.Context) ([]unstructured.Unstructured, error) {
	list, err := c.inUnlockNamespace("secrets").List(ctx, metav1.ListOptions{LabelSelector: admission.RecordLabel})
	if err != nil {
		return nil, fmt.Errorf("listing the records of unlocks: %w", err)
	}
	return list.Items, nil
}

func (c *Client) deleteRecords(ctx context.Context) (deleted []plan.Ref, err error) {
	records, err := c.unlockRecords(ctx)
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		err := c.inUnlockNamespace("secrets").Delete(ctx, record.GetName(), metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return deleted, fmt.Errorf("deleting the record of an unlock: %w", err)
		}
		deleted = append(deleted, ownership.RefOf(record.Object))
	}
	return deleted, nil
}

func unlocksOf(records []unstructured.Unstructured) (unlocks []Unlock) {
	slices.SortStableFunc(records, func(a, b unstructured.Unstructured) int {
		return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
	})
	for _, record := range records {
		name, annotations := record.GetName(), record.GetAnnotations()
		unlocks = append(unlocks, Unlock{
			Secret: name, User: annotations[admission.RecordUser], Reason: annotations[admission.RecordReason], Until: admission.RecordEnd(name),
		})
	}
	return unlocks
}
