package lab

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

// Object is any Kubernetes object.
type Object = unstructured.Unstructured

// A Lab is one test's namespace on a real server. It is also the test's [testing.TB].
type Lab struct {
	testing.TB
	Server    *testserver.Server
	Namespace string
	// Dynamic and Discovery are the admin's clients.
	Dynamic   dynamic.Interface
	Discovery discovery.DiscoveryInterface

	resources  *sync.Map // of metav1.APIResource, by schema.GroupVersionKind
	concurrent bool
}

// New creates a namespace on the server that the package's tests share.
func New(t testing.TB) *Lab {
	t.Helper()
	return On(t, testserver.Shared(t))
}

// On creates a namespace on the given server.
func On(t testing.TB, server *testserver.Server) *Lab {
	t.Helper()
	l := &Lab{TB: t, Server: server, Namespace: server.Namespace(t), resources: &sync.Map{}}
	l.Dynamic = Must(dynamic.NewForConfig(l.Config()))(t)
	l.Discovery = Must(discovery.NewDiscoveryClientForConfig(l.Config()))(t)
	return l
}

// In returns the same namespace for a subtest.
func (l *Lab) In(t testing.TB) *Lab {
	inner := *l
	inner.TB = t
	return &inner
}

// Concurrent returns the same namespace for use outside the test's goroutine, where
// a test may not be stopped. A read or write that fails there marks the test as
// failed and returns nil.
func (l *Lab) Concurrent() *Lab {
	inner := *l
	inner.concurrent = true
	return &inner
}

// Config returns a new configuration for the admin, which prints no warnings.
func (l *Lab) Config() *rest.Config {
	config := l.Server.Config()
	config.WarningHandler = rest.NoWarnings{}
	return config
}

// Must stops the test if err is not nil.
func (l *Lab) Must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

// Check fails the test if err is not nil, and lets it go on. Any goroutine may call it.
func (l *Lab) Check(err error) {
	l.Helper()
	if err != nil {
		l.Error(err)
	}
}

func (l *Lab) report(err error) {
	l.Helper()
	if l.concurrent {
		l.Check(err)
	} else {
		l.Must(err)
	}
}

// Must returns a call's value, or stops the test: lab.Must(os.ReadFile(path))(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Parse reads one object, or a part of one, from YAML. It needs no server.
func Parse(t testing.TB, text string) *Object {
	t.Helper()
	object := &Object{Object: map[string]any{}}
	if err := utiljson.Unmarshal(Must(toJSON(text))(t), &object.Object); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return object
}

// toJSON reads a tab as a space, so that YAML can be indented like the Go around it.
func toJSON(text string) ([]byte, error) {
	encoded, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "\t", " ")))
	if err != nil {
		return nil, fmt.Errorf("%w in %s", err, text)
	}
	return encoded, nil
}

// Expand replaces $NS with the namespace.
func (l *Lab) Expand(text string) string { return strings.ReplaceAll(text, "$NS", l.Namespace) }

// Parse reads one object from YAML, in which $NS stands for the namespace.
func (l *Lab) Parse(text string) *Object {
	l.Helper()
	return Parse(l, l.Expand(text))
}

// Parsef is Parse with a format.
func (l *Lab) Parsef(format string, args ...any) *Object {
	l.Helper()
	return l.Parse(fmt.Sprintf(format, args...))
}

// Eventually waits until holds returns true. What completes the words "waiting until".
func (l *Lab) Eventually(what string, holds func() bool) {
	l.Helper()
	Retry(l, what, func() error {
		if !holds() {
			return errors.New("it did not happen")
		}
		return nil
	})
}

// Retry calls try until it succeeds. After two minutes it stops the test with the last error.
func Retry(t testing.TB, what string, try func() error) {
	t.Helper()
	if err := retry(t.Context(), try); err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

func retry(ctx context.Context, try func() error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		last = try()
		return last == nil, nil
	})
	return errors.Join(last, err)
}
