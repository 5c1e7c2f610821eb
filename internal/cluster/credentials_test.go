package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// withPlugin returns a Cluster whose credentials come from a script, and a count of the script's runs.
func withPlugin(t *testing.T, script string, handler http.HandlerFunc) (*Cluster, func() int) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	log := filepath.Join(t.TempDir(), "runs")
	c, err := New(&rest.Config{Host: server.URL, ExecProvider: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		Command: "sh", Args: []string{"-c", `echo >>"$0"; ` + script, log},
	}}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return c, func() int {
		runs, _ := os.ReadFile(log)
		return len(runs)
	}
}

func TestAFailingCredentialPluginRunsOnceAndIsNamed(t *testing.T) {
	c, runs := withPlugin(t, "exit 3", func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	var requests sync.WaitGroup
	for range 8 {
		requests.Go(func() {
			reply, err := c.do(t.Context(), request{method: http.MethodPatch, path: "/thing"})
			_, endsRun := errors.AsType[*UnreachableError](err)
			if !endsRun || reply.Doubt || !strings.HasPrefix(err.Error(), "the credential plugin") || !strings.Contains(err.Error(), "exit code 3") {
				t.Errorf("doubt %t, error %v", reply.Doubt, err)
			}
		})
	}
	requests.Wait()
	if _, err := c.Catalog(t.Context()); !strings.Contains(fmt.Sprint(err), "the credential plugin") || runs() != 1 {
		t.Errorf("the plugin ran %d times, and discovery says: %v", runs(), err)
	}
}

func TestRequestsWithACredentialPluginOverlap(t *testing.T) {
	const credential = `{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"made-up"}}`
	var arrived, requests sync.WaitGroup
	arrived.Add(4)
	c, runs := withPlugin(t, "echo '"+credential+"'", func(w http.ResponseWriter, r *http.Request) {
		arrived.Done()
		arrived.Wait()
		fmt.Fprintf(w, `{"seen":%q}`, r.Header.Get("Authorization"))
	})
	for range 4 {
		requests.Go(func() {
			reply, err := c.do(t.Context(), request{method: http.MethodGet, path: "/thing"})
			if err != nil || !strings.Contains(string(reply.Body), "Bearer made-up") {
				t.Errorf("got %s, %v", reply.Body, err)
			}
		})
	}
	requests.Wait()
	if runs() != 1 {
		t.Errorf("the plugin ran %d times", runs())
	}
}
