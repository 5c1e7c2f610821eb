package protect

import (
	"context"
	"crypto/rand"
	"encoding/json"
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
)

const (
	// unlockKey is the label of a record, and the annotation that holds a storedUnlock as JSON.
	unlockKey     = "fieldwarden.io/unlock"
	unlockVersion = 1

	// The server gives no token for less than shortestUnlock.
	shortestUnlock = 10 * time.Minute
	longestUnlock  = 24 * time.Hour
	maxReasonBytes = 1024
)

// An Unlock is the record of one call of [Client.Unlock].
type Unlock struct {
	// Secret, in kube-system, holds the record. Deleting it revokes the credentials.
	Secret string    `json:"secret"`
	User   string    `json:"user"`
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
}

type storedUnlock struct {
	Version int `json:"version"`
	Unlock
}

// UnlockOptions are those of [Client.Unlock]. Both are required.
type UnlockOptions struct {
	// For is how long the credentials last: from ten minutes to a day.
	For    time.Duration
	Reason string
}

// Unlock records who asks and why, and returns short-lived credentials that pass the policy.
// They may read, change and delete any object. The caller needs the Role fieldwarden-unlock
// in kube-system.
func (c *Client) Unlock(ctx context.Context, options UnlockOptions) (*rest.Config, Unlock, error) {
	switch {
	case options.For < shortestUnlock || options.For > longestUnlock:
		return nil, Unlock{}, fmt.Errorf("an unlock lasts from 10m, which is the server's minimum, to 24h, and not %s", options.For)
	case strings.TrimSpace(options.Reason) == "" || len(options.Reason) > maxReasonBytes:
		return nil, Unlock{}, fmt.Errorf("an unlock needs a reason, of at most %d bytes", maxReasonBytes)
	}
	user, err := c.whoMayUnlock(ctx)
	if err != nil {
		return nil, Unlock{}, err
	}
	unlock := Unlock{
		Secret: unlockRole + "-" + strings.ToLower(rand.Text()[:10]), User: user, Reason: options.Reason,
		Until: time.Now().Add(options.For).UTC().Truncate(time.Second),
	}
	if _, err := c.accounts().Get(ctx, unlockAccount, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return nil, Unlock{}, errors.New("there is nothing to unlock: protect is not on in this cluster")
	}
	if err := c.record(ctx, unlock); err != nil {
		return nil, Unlock{}, fmt.Errorf("recording the unlock: %w", err)
	}
	token, err := c.token(ctx, options.For, unlock.Secret)
	if err != nil {
		return nil, Unlock{}, fmt.Errorf("asking for a token: %w", err)
	}
	unlock.Until = token.ExpirationTimestamp.UTC() // The server may have a lower limit.
	config := rest.AnonymousClientConfig(c.config)
	config.BearerToken = token.Token
	return config, unlock, nil
}

// whoMayUnlock returns the caller's name, or an error if RBAC would not give them a token.
func (c *Client) whoMayUnlock(ctx context.Context) (string, error) {
	identity, err := ask(ctx, c.dynamic.Resource(authenticationv1.SchemeGroupVersion.WithResource("selfsubjectreviews")),
		&authenticationv1.SelfSubjectReview{TypeMeta: typeOf(authenticationv1.SchemeGroupVersion, "SelfSubjectReview")})
	if err != nil {
		return "", fmt.Errorf("asking the server who you are: %w", err)
	}
	access, err := ask(ctx, c.dynamic.Resource(authorizationv1.SchemeGroupVersion.WithResource("selfsubjectaccessreviews")),
		&authorizationv1.SelfSubjectAccessReview{
			TypeMeta: typeOf(authorizationv1.SchemeGroupVersion, "SelfSubjectAccessReview"),
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: "create", Namespace: unlockNamespace, Resource: "serviceaccounts", Subresource: "token", Name: unlockAccount,
			}},
		})
	if err != nil {
		return "", fmt.Errorf("asking the server for your rights: %w", err)
	}
	user := identity.Status.UserInfo.Username
	if !access.Status.Allowed {
		return "", fmt.Errorf("the user %q may not unlock: that needs the Role %s in %s", user, unlockRole, unlockNamespace)
	}
	return user, nil
}

func (c *Client) record(ctx context.Context, unlock Unlock) error {
	annotation, err := json.Marshal(storedUnlock{unlockVersion, unlock})
	if err != nil {
		return err
	}
	_, err = c.writer.Apply(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: unlockNamespace, Name: unlock.Secret,
		Labels: map[string]string{unlockKey: "record"}, Annotations: map[string]string{unlockKey: string(annotation)},
	}})
	return err
}

func (c *Client) accounts() dynamic.ResourceInterface {
	return c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("serviceaccounts")).Namespace(unlockNamespace)
}

// token asks for a token that is valid only while a Secret exists.
func (c *Client) token(ctx context.Context, lifetime time.Duration, secret string) (authenticationv1.TokenRequestStatus, error) {
	record := &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: secret}
	answer, err := ask(ctx, c.accounts(), &authenticationv1.TokenRequest{
		TypeMeta: typeOf(authenticationv1.SchemeGroupVersion, "TokenRequest"), ObjectMeta: metav1.ObjectMeta{Name: unlockAccount},
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds())), BoundObjectRef: record},
	}, "token")
	if err != nil {
		return authenticationv1.TokenRequestStatus{}, err
	}
	return answer.Status, nil
}

func (c *Client) unlockRecords(ctx context.Context) ([]unstructured.Unstructured, error) {
	secrets := c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(unlockNamespace)
	list, err := secrets.List(ctx, metav1.ListOptions{LabelSelector: unlockKey + "=record"})
	if err != nil {
		return nil, fmt.Errorf("listing the records of unlocks: %w", err)
	}
	return list.Items, nil
}

func unlocksOf(records []unstructured.Unstructured) (unlocks []Unlock) {
	slices.SortStableFunc(records, func(a, b unstructured.Unstructured) int {
		return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
	})
	for _, record := range records {
		var stored storedUnlock
		if err := json.Unmarshal([]byte(record.GetAnnotations()[unlockKey]), &stored); err != nil {
			stored.Reason = "the record is damaged"
		}
		stored.Secret = record.GetName()
		unlocks = append(unlocks, stored.Unlock)
	}
	return unlocks
}
