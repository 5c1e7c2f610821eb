package conformance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

const (
	// scenarioTimeout is generous: it only ends the wait for a server that will never answer.
	scenarioTimeout = time.Minute
	namespacesPath  = "/api/v1/namespaces"
)

// suite is one run against one server.
type suite struct {
	client        *rest.RESTClient
	plays         []play
	namespace     string
	ownsNamespace bool
}

func newSuite(ctx context.Context, config *rest.Config, options []Option) (*suite, error) {
	s, err := connect(ctx, config, options)
	if err != nil {
		return nil, fmt.Errorf("conformance: %w", err)
	}
	return s, nil
}

func connect(ctx context.Context, config *rest.Config, options []Option) (*suite, error) {
	if config == nil {
		return nil, errors.New("the configuration is nil")
	}
	var chosen settings
	for _, option := range options {
		option(&chosen)
	}
	plays, err := chosen.plays()
	if err != nil {
		return nil, err
	}
	config = dynamic.ConfigFor(config)
	config.WarningHandler, config.WarningHandlerWithContext = rest.NoWarnings{}, nil
	if config.QPS == 0 {
		config.QPS = -1
	}
	s := &suite{plays: plays, namespace: chosen.namespace}
	if s.client, err = rest.UnversionedRESTClientFor(config); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, scenarioTimeout)
	defer cancel()
	if !chosen.preinstalled && slices.ContainsFunc(plays, func(p play) bool { return p.kind.GroupVersionKind == Widget().GroupVersionKind }) {
		if err := s.installCRD(ctx); err != nil {
			return nil, fmt.Errorf("installing the suite's CRD: %w; pass Preinstalled or ForKind if the server has no CRD API", err)
		}
	}
	if s.namespace == "" && slices.ContainsFunc(plays, func(p play) bool { return !p.kind.ClusterScoped }) {
		s.namespace, s.ownsNamespace = "conformance-"+rand.String(8), true
		body := show(doc{"apiVersion": "v1", "kind": "Namespace", "metadata": doc{"name": s.namespace}})
		if err := s.client.Post().AbsPath(namespacesPath).SetHeader("Content-Type", jsonType).Body([]byte(body)).Do(ctx).Error(); err != nil {
			return nil, fmt.Errorf("creating a namespace: %w; pass InNamespace to use one that exists", err)
		}
	}
	return s, nil
}

func (s *suite) installCRD(ctx context.Context) error {
	err := s.client.Patch(applyType).AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", CRD().Name).
		Param("fieldManager", "conformance").Param("force", "true").Body(widgetsCRD).Do(ctx).Error()
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var code int
		s.client.Get().AbsPath(collectionPath(Widget(), metav1.NamespaceDefault)).Param("limit", "1").Do(ctx).StatusCode(&code)
		return code == http.StatusOK, nil
	})
}

// close does what it can: a leftover is no verdict on the server.
func (s *suite) close() {
	if s.ownsNamespace {
		ctx, cancel := context.WithTimeout(context.Background(), scenarioTimeout)
		defer cancel()
		s.client.Delete().AbsPath(namespacesPath, s.namespace).Do(ctx)
	}
}

// failure is what a stage panics with to end its scenario.
type failure struct{ error }

func (s *suite) play(ctx context.Context, p play) (err error) {
	ctx, cancel := context.WithTimeout(ctx, scenarioTimeout)
	defer cancel()
	name := "c-" + rand.String(10)
	st := &stage{ctx: ctx, suite: s, kind: p.kind, name: name, id: name, used: &[]string{name}}
	defer st.cleanUp()
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	p.steps(st)
	return nil
}
