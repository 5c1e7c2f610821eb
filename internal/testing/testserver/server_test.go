package testserver

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// One server serves all of these, because starting it is what takes the time.
func TestServer(t *testing.T) {
	s := Start(t, Options{Audit: true, ControllerManager: true, Flags: []string{"--service-cluster-ip-range=10.77.0.0/24"}})
	namespace := s.Namespace(t)

	t.Run("a flag replaces the default of its name", func(t *testing.T) {
		ip := s.Kubectl(t, "create", "service", "clusterip", "web", "--tcp=80", "-n", namespace, "-o", "jsonpath={.spec.clusterIP}")
		if !strings.HasPrefix(ip, "10.77.0.") {
			t.Errorf("cluster IP = %q, want one in 10.77.0.0/24", ip)
		}
	})
	t.Run("the limited user has no rights, and its request is recorded", func(t *testing.T) {
		recorded := s.Requests()
		_, err := s.TryKubectl("", "--kubeconfig", s.LimitedKubeconfig(), "get", "--raw", "/api/v1/secrets")
		if err == nil || !strings.Contains(err.Error(), `User "limited" cannot list`) {
			t.Errorf("error = %v, want a refusal", err)
		}
		requests, err := recorded()
		if err != nil || len(requests) != 1 || requests[0].Verb != "list" || requests[0].URI != "/api/v1/secrets" {
			t.Errorf("requests = %v, %v; want the one list", requests, err)
		}
	})
	t.Run("a restart keeps the address and the data", func(t *testing.T) {
		if err := s.Restart(t.Context()); err != nil {
			t.Fatal(err)
		}
		if got := s.Kubectl(t, "get", "services", "-n", namespace, "-o", "name"); got != "service/web\n" {
			t.Errorf("services = %q", got)
		}
	})
	t.Run("stopping leaves nothing", func(t *testing.T) {
		s.Stop()
		if _, err := os.Stat(s.dir); !os.IsNotExist(err) {
			t.Errorf("the folder is still there: %v", err)
		}
	})
}

func TestABadFlagIsReportedWithTheServersWords(t *testing.T) {
	_, err := Launch(t.Context(), Options{Flags: []string{"--no-such-flag=1"}})
	if err == nil || !strings.Contains(err.Error(), "unknown flag: --no-such-flag") {
		t.Errorf("error = %v", err)
	}
}

func TestAggregatorRoutingIsOnUnlessTurnedOff(t *testing.T) {
	const on, off = "--enable-aggregator-routing=true", "--enable-aggregator-routing=false"
	if flags := new(Server).apiServerFlags(); !slices.Contains(flags, on) {
		t.Errorf("flags = %v", flags)
	}
	if flags := (&Server{options: Options{Flags: []string{off}}}).apiServerFlags(); slices.Contains(flags, on) || !slices.Contains(flags, off) {
		t.Errorf("flags = %v", flags)
	}
}
