package fakecluster_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// This file sends the same steps to the real server and to the fake, and compares what they answer.

type doc = map[string]any

const comparedNamespace = "compared"

// sample is a kind, with the pieces from which steps make its objects.
type sample struct {
	APIVersion    string `json:"apiVersion"`
	Kind          string `json:"kind"`
	Resource      string `json:"resource"`
	ClusterScoped bool   `json:"clusterScoped"`
	Scale         bool   `json:"scale"`
	Base          doc    `json:"base"`
	Pieces        []doc  `json:"pieces"`
	Statuses      []doc  `json:"statuses"`
}

// step is one write.
type step struct {
	Verb        string // apply, create, update, merge, strategic, json or delete
	Subresource string `json:",omitempty"`
	Manager     string
	Force       bool   `json:",omitempty"`
	DryRun      bool   `json:",omitempty"`
	Version     string `json:",omitempty"` // current, stale or none; empty is what the verb would send
	UID         string `json:",omitempty"` // right or wrong
	Body        any    `json:",omitempty"`
}

// outcome is an answer without what must differ between two servers.
type outcome struct {
	Code   int
	Reason any
	Causes []string
	Object doc
	// Moved is whether the resourceVersion differs from the one before.
	Moved bool
}

// session is one object on one server.
type session struct {
	client  rest.Interface
	sample  sample
	name    string
	live    doc      // the object after the last step; nil if there is none
	history []string // its resourceVersions so far
}

type serverPair struct{ real, fake rest.Interface }

// difference plays the steps on a new object, and describes the first answer that differs.
func (servers serverPair) difference(ctx context.Context, s sample, steps []step) (string, error) {
	name := "o-" + rand.String(12)
	sides := [2]*session{{client: servers.real, sample: s, name: name}, {client: servers.fake, sample: s, name: name}}
	for i, next := range steps {
		var outcomes [2][2]outcome
		var messages [2]any
		for side, on := range sides {
			var err error
			if outcomes[side], messages[side], err = on.play(ctx, next, i == len(steps)-1); err != nil {
				return "", err
			}
		}
		if !bytes.Equal(mustJSON(outcomes[0]), mustJSON(outcomes[1])) {
			diff := udiff.Unified("real", "fake", asYAML(outcomes[0]), asYAML(outcomes[1]))
			return fmt.Sprintf("%s\nreal: %v\nfake: %v\n%s", listing(steps[:i+1]), messages[0], messages[1], diff), nil
		}
	}
	return "", nil
}

func listing(steps []step) string {
	lines := make([]string, len(steps))
	for i, one := range steps {
		lines[i] = string(mustJSON(one))
	}
	return strings.Join(lines, "\n")
}

func asYAML(outcomes [2]outcome) string {
	text, err := yaml.JSONToYAML(mustJSON(outcomes))
	if err != nil {
		panic(err)
	}
	return string(text)
}

func mustJSON(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// play returns the answer to a step. It also reads the object after the last step, and when the answer does not show it.
func (s *session) play(ctx context.Context, next step, last bool) (outcomes [2]outcome, message any, err error) {
	code, body, err := exchange(ctx, s.write(next))
	if err != nil {
		return outcomes, nil, err
	}
	outcomes[0], message = s.normalize(code, body), body["message"]
	stored := code < http.StatusBadRequest && !next.DryRun
	if last || stored && (next.Verb == "delete" || next.Subresource == "scale" || metadata(body, "deletionTimestamp") != "") {
		if code, body, err = exchange(ctx, s.client.Get().AbsPath(s.collection(), s.name)); err != nil {
			return outcomes, nil, err
		}
		outcomes[1] = s.normalize(code, body)
	}
	switch version := metadata(body, "resourceVersion"); {
	case !stored:
	case code == http.StatusNotFound:
		s.live = nil
	case version != metadata(s.live, "resourceVersion"):
		s.live, s.history = body, append(s.history, version)
	}
	return outcomes, message, nil
}

func exchange(ctx context.Context, r *rest.Request) (code int, body doc, err error) {
	data, err := r.SetHeader("Accept", "application/json").Do(ctx).StatusCode(&code).Raw()
	if code == 0 {
		return 0, nil, err
	}
	return code, body, utiljson.Unmarshal(data, &body)
}

func metadata(object doc, key string) string {
	value, _, _ := unstructured.NestedString(object, "metadata", key)
	return value
}

func (s *session) collection() string {
	root := "/api"
	if strings.Contains(s.sample.APIVersion, "/") {
		root = "/apis"
	}
	if s.sample.ClusterScoped {
		return path.Join(root, s.sample.APIVersion, s.sample.Resource)
	}
	return path.Join(root, s.sample.APIVersion, "namespaces", comparedNamespace, s.sample.Resource)
}

func (s *session) write(next step) *rest.Request {
	identity := doc{"apiVersion": s.sample.APIVersion, "kind": s.sample.Kind, "metadata": doc{"name": s.name}}
	content, _ := next.Body.(doc)
	conditions := s.conditions(next)
	body := any(tree.Merge(content, doc{"metadata": conditions}))
	method, contentType, name := http.MethodPatch, "application/json", s.name
	switch next.Verb {
	case "apply":
		contentType, body = string(types.ApplyYAMLPatchType), tree.Merge(identity, body.(doc))
	case "create":
		method, name, body = http.MethodPost, "", tree.Merge(identity, body.(doc))
	case "update":
		base := s.live
		if base == nil {
			base = s.sample.Base
		}
		method, body = http.MethodPut, tree.Merge(identity, base, body.(doc))
	case "merge":
		contentType = string(types.MergePatchType)
	case "strategic":
		contentType = string(types.StrategicMergePatchType)
	case "json":
		contentType, body = string(types.JSONPatchType), next.Body
	case "delete":
		options := tree.Merge(doc{"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": conditions}, content)
		if next.DryRun {
			options["dryRun"] = []string{"All"}
		}
		method, body = http.MethodDelete, options
	}
	r := s.client.Verb(method).AbsPath(s.collection(), name, next.Subresource).SetHeader("Content-Type", contentType).Body(mustJSON(body))
	for parameter, value := range map[string]string{"force": pick(next.Force, "true"), "dryRun": pick(next.DryRun, "All"), "fieldManager": next.Manager} {
		if value != "" {
			r.Param(parameter, value)
		}
	}
	return r
}

func pick(condition bool, value string) string {
	if condition {
		return value
	}
	return ""
}

func (s *session) conditions(next step) doc {
	conditions := doc{}
	switch seen := len(s.history); {
	case next.Version == "none":
		conditions["resourceVersion"] = ""
	case next.Version == "current" && seen > 0:
		conditions["resourceVersion"] = s.history[seen-1]
	case next.Version == "stale" && seen > 1:
		conditions["resourceVersion"] = s.history[seen-2]
	case next.Version == "stale":
		conditions["resourceVersion"] = "1"
	}
	switch {
	case next.UID == "wrong":
		conditions["uid"] = "wrong"
	case next.UID == "right" && s.live != nil:
		conditions["uid"] = metadata(s.live, "uid")
	}
	return conditions
}

// chosenByServer matches what two servers choose differently: uids, times, cluster IPs and node ports.
var chosenByServer = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\dT[\d:]{8}Z|\b10\.0\.\d+\.\d+|ort":3\d{4}\b`)

func (s *session) normalize(code int, body doc) outcome {
	result := outcome{Code: code, Reason: body["reason"]}
	if body["kind"] == "Status" {
		causes, _, _ := unstructured.NestedSlice(body, "details", "causes")
		distinct := map[string]bool{}
		for _, cause := range causes {
			distinct[fmt.Sprint(cause.(doc)["reason"], " ", cause.(doc)["field"])] = true
		}
		result.Causes = slices.Sorted(maps.Keys(distinct))
		return result
	}
	result.Moved = metadata(body, "resourceVersion") != metadata(s.live, "resourceVersion")
	text := chosenByServer.ReplaceAllStringFunc(string(mustJSON(body)), func(match string) string {
		if strings.HasPrefix(match, "ort") {
			return `ort":30000`
		}
		return "*"
	})
	if err := utiljson.Unmarshal([]byte(text), &result.Object); err != nil {
		panic(err)
	}
	unstructured.RemoveNestedField(result.Object, "metadata", "resourceVersion")
	// Entries are ordered by time, and a second may pass between the two servers.
	entries, _, _ := unstructured.NestedFieldNoCopy(result.Object, "metadata", "managedFields")
	if entries, ok := entries.([]any); ok {
		slices.SortFunc(entries, func(a, b any) int { return strings.Compare(entryName(a), entryName(b)) })
	}
	return result
}

func entryName(entry any) string {
	fields := entry.(doc)
	return fmt.Sprint(fields["manager"], fields["operation"], fields["subresource"], fields["apiVersion"])
}
