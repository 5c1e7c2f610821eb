package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
)

// prune deploys a set, and measures the run that prunes it.
func (r *race) prune(ctx context.Context, t *tool, s scenario) (sample, error) {
	const staying = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: stays}}\n"
	args := append(slices.Clone(t.apply), "--set", "shop", "--prune")
	j, err := r.newJob(ctx, append(workload(s.objects, 0), staying...))
	if err != nil {
		return sample{}, err
	}
	if _, err := r.measure(ctx, t, j, args); err != nil {
		return sample{}, err
	}
	if err := j.write([]byte(staying)); err != nil {
		return sample{}, err
	}
	measured, err := r.measure(ctx, t, j, args)
	if err != nil {
		return sample{}, err
	}
	return measured, listAll(ctx, j, func(collection int, body io.Reader) error {
		var list struct{ Items []struct{} }
		if err := json.NewDecoder(body).Decode(&list); err != nil {
			return err
		}
		// One ConfigMap stays, and so does the Secret that records the set.
		if len(list.Items) > 1 {
			return fmt.Errorf("%s still has %d objects", fmt.Sprintf(collections[collection], j.namespace), len(list.Items))
		}
		return nil
	})
}
