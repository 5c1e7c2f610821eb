package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Table returns an object as "kubectl get" shows it. The table has no columns if the
// object's server makes no tables.
func (c *Cluster) Table(ctx context.Context, key Key) (metav1.Table, error) {
	reply, err := c.do(ctx, request{
		method: http.MethodGet, path: key.Resource.path(key.Namespace, key.Name),
		query:  url.Values{"includeObject": {string(metav1.IncludeNone)}},
		accept: "application/json;as=Table;v=v1;g=meta.k8s.io,application/json",
	})
	var table metav1.Table
	if err != nil {
		return table, err
	}
	if err := json.Unmarshal(reply.Body, &table); err != nil && table.Kind == "Table" {
		return table, fmt.Errorf("the server's answer is not a table: %w", err)
	}
	return table, nil
}
