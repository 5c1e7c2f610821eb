package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
)

// Caller returns who the server takes us for. Every user may ask, and nothing is stored.
func (c *Cluster) Caller(ctx context.Context) (authenticationv1.UserInfo, error) {
	var review authenticationv1.SelfSubjectReview
	err := sendReview(ctx, c, "/apis/authentication.k8s.io/v1/selfsubjectreviews", &review)
	return review.Status.UserInfo, err
}

// Access asks whether we may make a request. If RBAC allows it, the reason names the
// first binding that does.
func (c *Cluster) Access(ctx context.Context, request authorizationv1.ResourceAttributes) (allowed bool, reason string, err error) {
	review := authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &request}}
	err = sendReview(ctx, c, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review)
	return review.Status.Allowed, review.Status.Reason, err
}

// sendReview sends a review, and fills in its answer.
func sendReview[T any](ctx context.Context, c *Cluster, path string, review *T) error {
	reply, err := c.write(ctx, request{method: http.MethodPost, path: path}, review)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(reply.Body, review); err != nil {
		return fmt.Errorf("the answer to POST %s is not an API server's: %w", path, err)
	}
	return nil
}
