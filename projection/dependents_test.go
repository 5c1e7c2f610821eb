package projection

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// startCase is a cluster with the view "db" of a ConfigMap, as a projector finds it at start.
type startCase struct {
	sameUID bool
	// annotations are those of the ConfigMap.
	annotations string
	// writer is the manager that wrote it, if that is not a projection.
	writer string
	// pages are what the present API lists: for each page, a name and a uid. With none, it does not answer.
	// The uid "same" stands for that of the ConfigMap.
	pages [][2]string
	// owner is named by an object that is older than the view. With none, the cluster cannot be searched.
	owner *metav1.OwnerReference
	want  string
}

func TestTheCheckAtStart(t *testing.T) {
	t.Parallel()
	const (
		writtenWithSameUID = `{fieldwarden.io/view-state: 'v1:{"sameUID":true}'}`
		writtenWithOwnUID  = `{fieldwarden.io/view-owners: 'v1:{}'}`
		collected          = "the garbage collector would delete them"
		unsure             = "may have had other uids"
	)
	names := func(kind, name string, uid types.UID) *metav1.OwnerReference {
		return &metav1.OwnerReference{APIVersion: "example.com/v1", Kind: kind, Name: name, UID: uid}
	}
	for name, c := range map[string]startCase{
		"an adopted object names a uid of the present API": {pages: [][2]string{{"db", "x"}}, owner: names("Note", "db", "x"), want: collected},
		"an adopted object names a uid of a stopped API":   {owner: names("Note", "db", "x"), want: collected},
		"an object names a view that the file would lose":  {pages: [][2]string{{"lost", "x"}}, owner: names("Note", "lost", "x"), want: collected},
		"an object names the kind in lower case":           {owner: names("note", "db", "x"), want: collected},
		"an object names an earlier view of that name":     {sameUID: true, pages: [][2]string{{"db", "same"}}, owner: names("Note", "db", "x")},
		"an object names a deleted view":                   {owner: names("Note", "gone", "x")},
		"a view on a later page would be lost":             {sameUID: true, pages: [][2]string{{"db", "same"}, {"lost", "x"}}, want: `/lost" would lose`},
		"the present API has the same uids":                {sameUID: true, pages: [][2]string{{"db", "same"}}},
		"sameUID was removed while no replica ran":         {annotations: writtenWithSameUID, want: unsure},
		"sameUID was added while no replica ran":           {sameUID: true, annotations: writtenWithOwnUID, want: unsure},
		"a restart with sameUID needs no search":           {sameUID: true, annotations: writtenWithSameUID},
		"a restart without sameUID needs no search":        {annotations: writtenWithOwnUID},
		"owners that another server kept need a search":    {annotations: writtenWithOwnUID, writer: "platform", want: unsure},
		"sameUID after such a server needs no search":      {sameUID: true, annotations: writtenWithOwnUID, writer: "platform"},
		"objects from before the projection need a search": {want: unsure},
	} {
		t.Run(name, func(t *testing.T) {
			err := c.refusal(t)
			if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("refusal = %v, want %q", err, c.want)
			}
		})
	}
}

func (c startCase) refusal(t *testing.T) error {
	l := lab.New(t)
	backing := l.Parse("{apiVersion: v1, kind: ConfigMap, metadata: {name: db, labels: {case: $NS}, annotations: " + c.annotations + " }}")
	l.Create(cmp.Or(c.writer, backingManager), backing)
	config := lab.Intercept(l.Config(), func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if !strings.HasPrefix(r.URL.Path, "/apis/example.com/v1/") || c.pages == nil {
			return next.RoundTrip(r)
		}
		return c.list(r, l.Namespace, l.Get(backing).GetUID())
	})
	storages := lab.Must(newStorages(config, []Kind{{
		View: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "example.com", Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Note", Plural: "notes"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}},
			}},
		},
		Backing: Backing{
			Resource: schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, Kind: "ConfigMap",
			Labels: map[string]string{"case": l.Namespace}, SameUID: c.sameUID,
		},
		Mapping: pathMapping{},
	}}))(t)
	survey := newSurvey(t.Context(), config, storages)
	survey.census = func() (census, error) {
		if c.owner == nil {
			return census{gaps: []error{errors.New("forbidden")}, listFailed: true}, nil
		}
		return census{objects: []ownedObject{{
			Ref: Ref{Namespace: l.Namespace, Name: "child"}, created: time.Now().Add(-time.Hour), owners: []metav1.OwnerReference{*c.owner},
		}}}, nil
	}
	return survey.refusal(t.Context(), storages[0])
}

// list answers as the present API. A continue token is the name on the page before.
func (c startCase) list(r *http.Request, namespace string, same types.UID) (*http.Response, error) {
	var page backingList
	query, previous := r.URL.Query(), ""
	for i, view := range c.pages {
		uid := strings.Replace(view[1], "same", string(same), 1)
		if query.Get("fieldSelector") == "metadata.name="+view[0] || !query.Has("fieldSelector") && query.Get("continue") == previous {
			page.Items = append(page.Items, tree.Map{"metadata": tree.Map{"namespace": namespace, "name": view[0], "uid": uid}})
			if i < len(c.pages)-1 {
				page.Metadata.Continue = view[0]
			}
		}
		previous = view[0]
	}
	data, err := json.Marshal(page)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(data))}, err
}
