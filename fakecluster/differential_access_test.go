package fakecluster_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// probe is a row of testdata/requests.yaml.
type probe struct {
	As, Do           string
	Body             json.RawMessage
	Code             int
	Stored, OnlyCode bool
}

// webhook tells what it was sent: in a label under /stamp, and in a refusal under /refuse. Under /count, the label counts the calls.
func webhook(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	sent := review.Request
	seen := fmt.Sprintf("%s-%s-%s-%s", sent.UserInfo.Username, sent.Operation, sent.Kind.Version, sent.Kind.Kind)
	review.Response = &admissionv1.AdmissionResponse{UID: sent.UID, Result: &metav1.Status{Message: seen}}
	if r.URL.Path == "/count" {
		var obj metav1.PartialObjectMetadata
		_ = json.Unmarshal(sent.Object.Raw, &obj) // the server's own encoding
		seen = obj.Labels["seen"] + "x"
	}
	if r.URL.Path != "/refuse" {
		review.Response = &admissionv1.AdmissionResponse{
			UID: sent.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
			Patch: mustJSON([]doc{{"op": "add", "path": "/metadata/labels/seen", "value": seen}}),
		}
	}
	_, _ = w.Write(mustJSON(review))
}

func readYAML[T any](t *testing.T, path string, replace ...string) (items []T) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, yaml.Unmarshal([]byte(strings.NewReplacer(replace...).Replace(string(text))), &items))
	return items
}

// guarded is a server that holds testdata/access.yaml.
type guarded struct {
	config *rest.Config
	tokens map[string]string
}

func newGuarded(t *testing.T, config *rest.Config, objects []doc) guarded {
	c, err := client.New(config, client.Options{FieldOwner: "test"})
	must(t, err)
	for _, content := range objects {
		must(t, c.Create(t.Context(), (&unstructured.Unstructured{Object: content}).DeepCopy()))
	}
	g := guarded{config, map[string]string{}}
	for name, audiences := range map[string][]string{"token": nil, "token for later": nil, "token for others": {"others"}} {
		issued, err := kubernetes.NewForConfigOrDie(config).CoreV1().ServiceAccounts("access").CreateToken(t.Context(), "operator",
			&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: audiences}}, metav1.CreateOptions{})
		must(t, err)
		g.tokens[name] = issued.Status.Token
	}
	return g
}

func (g guarded) ask(t *testing.T, p probe) (int, doc) {
	config := rest.CopyConfig(g.config)
	if who, impersonated, _ := strings.Cut(p.As, " as "); g.tokens[who] != "" {
		config.BearerToken, config.Impersonate.UserName = g.tokens[who], impersonated
	} else {
		config.Impersonate.UserName = who
	}
	method, path, _ := strings.Cut(p.Do, " ")
	c := rawClient(t, config)
	request := c.Verb(method).SetHeader("Content-Type", "application/json")
	switch method {
	case "APPLY":
		request = c.Patch(types.ApplyPatchType)
	case "PATCH":
		request = c.Patch(types.MergePatchType)
	}
	if p.Body != nil {
		body := strings.NewReplacer("$TOKEN", g.tokens["token"], "$MB", strings.Repeat("x", 1e6)).Replace(string(p.Body))
		request.Param("fieldManager", "test").Body([]byte(body))
	}
	if !p.Stored && method != "GET" {
		request.Param("dryRun", "All")
	}
	code, answer, err := exchange(t.Context(), request.AbsPath(path))
	if must(t, err); p.OnlyCode {
		return code, nil
	}
	dropVarying(answer)
	return code, answer
}

// dropVarying removes what two real servers would not agree on, and sorts the rules that they give in any order.
func dropVarying(value any) {
	switch value := value.(type) {
	case doc:
		for key, child := range value {
			dropVarying(child)
			switch key {
			case "uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "time", "token", "authentication.kubernetes.io/credential-id":
				delete(value, key)
			case "resourceRules", "nonResourceRules":
				rules, _ := child.([]any)
				slices.SortFunc(rules, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
			}
		}
	case []any:
		for _, child := range value {
			dropVarying(child)
		}
	}
}

// compareAccess demands that the fake acts on each write at once. The real server gets time, for its informers.
func compareAccess(t *testing.T, realConfig, fakeConfig *rest.Config) {
	hooks := httptest.NewTLSServer(http.HandlerFunc(webhook))
	defer hooks.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hooks.Certificate().Raw})
	objects := readYAML[doc](t, "testdata/access.yaml", "$URL", hooks.URL, "$CA", base64.StdEncoding.EncodeToString(authority))
	realServer, fake := newGuarded(t, realConfig, objects), newGuarded(t, fakeConfig, objects)
	for i, p := range readYAML[probe](t, "testdata/requests.yaml") {
		code, got := fake.ask(t, p)
		realCode, want := realServer.ask(t, p)
		for tries := 0; !p.Stored && tries < 100 && (realCode != p.Code || tries < 20 && !cmp.Equal(want, got)); tries++ {
			time.Sleep(200 * time.Millisecond)
			realCode, want = realServer.ask(t, p)
		}
		if diff := cmp.Diff(want, got); diff != "" || code != p.Code || realCode != p.Code {
			t.Errorf("request %d, %s as %q: want %d, real %d, fake %d (-real +fake):\n%s", i+1, p.Do, p.As, p.Code, realCode, code, diff)
		}
	}
}

// compareDefaultObjects demands that the recording of the objects that a server starts with is current.
func compareDefaultObjects(t *testing.T, servers serverPair) {
	for _, path := range []string{
		"/api/v1/namespaces/kube-system", "/apis/rbac.authorization.k8s.io/v1/clusterroles",
		"/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", "/apis/rbac.authorization.k8s.io/v1/roles",
		"/apis/rbac.authorization.k8s.io/v1/rolebindings", "/apis/scheduling.k8s.io/v1/priorityclasses",
		"/apis/networking.k8s.io/v1/ipaddresses/10.0.0.1",
	} {
		var answers [2]doc
		for i, c := range []rest.Interface{servers.real, servers.fake} {
			code, answer, err := exchange(t.Context(), c.Get().AbsPath(path))
			if code != http.StatusOK {
				t.Fatal(path, code, err)
			}
			dropVarying(answer)
			answers[i] = answer
		}
		if diff := cmp.Diff(answers[0], answers[1]); diff != "" {
			t.Errorf("%s differs: run go generate ./internal/server/builtin/recorded (-real +fake):\n%s", path, diff)
		}
	}
}
