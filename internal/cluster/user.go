package cluster

import (
	"context"
	"encoding/json"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
)

// User asks the server whom it takes us for. That stores nothing, and every user may ask.
func (c *Cluster) User(ctx context.Context) (string, error) {
	reply, err := c.do(ctx, request{
		method: http.MethodPost, path: "/apis/authentication.k8s.io/v1/selfsubjectreviews",
		body: []byte(`{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"}`),
	})
	var review authenticationv1.SelfSubjectReview
	if err == nil {
		err = json.Unmarshal(reply.Body, &review)
	}
	return review.Status.UserInfo.Username, err
}
