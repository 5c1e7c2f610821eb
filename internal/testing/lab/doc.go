// Package lab is the harness for tests that need a real API server. A [Lab] is one
// test's own namespace, with the means to act in it as other managers and users do.
//
//	func TestMain(m *testing.M) { testserver.Main(m) }
//
//	func TestAnEditChangesTheOwner(t *testing.T) {
//		t.Parallel()
//		l := lab.New(t)
//		app := l.Parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {a: b}}`)
//		l.Apply("helm", app)
//		l.Patch("kubectl-edit", app, `{data: {a: c}}`)
//
//		var requests lab.Requests
//		client, err := fieldwarden.New(requests.Record(l.Config()), fieldwarden.Options{FieldManager: "us", Namespace: l.Namespace})
//		l.Must(err)
//		// Use the client, then look at l.Get(app) and requests.Take("PATCH").
//	}
//
// A method that meets an error stops the test, unless its name starts with Try. In
// YAML, $NS stands for the namespace. An object that names no namespace is in the Lab's.
//
// # Servers
//
// [New] uses the one server that all tests of a package share. It runs no controllers,
// so nothing is garbage collected. Give cluster-scoped objects and API groups names
// that contain $NS. A test that needs kube-controller-manager starts its own server:
//
//	l := lab.On(t, testserver.Start(t, testserver.Options{ControllerManager: true}))
//
// # What to use
//
//   - To write as another manager: [Lab.Create], [Lab.Apply], [Lab.Patch], [Lab.Update], [Lab.Delete].
//     [Lab.Resource] gives the dynamic client for anything else.
//   - To add or change a custom kind: [Lab.InstallCRD].
//   - To act with few rights: [Lab.User].
//   - To count requests: [Requests]. To delay, answer or break them: [Lab.Proxy] or [Intercept].
//   - To wait: [Lab.Eventually] or [Retry].
//   - In a subtest: [Lab.In]. In another goroutine, such as a proxy's handler: [Lab.Concurrent].
//
// The package imports nothing of the product, so any package's tests may use it.
package lab
