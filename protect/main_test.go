package protect_test

import (
	"testing"

	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/protecttest"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/protect"
)

// A server has one policy, so no test here is parallel, and each installs the settings that it needs.
func TestMain(m *testing.M) { testserver.Main(m) }

var deny = protect.Settings{
	Mode: protect.Deny, Trust: []string{protecttest.TrustedManager},
	Bindings: []protect.Binding{
		{Manager: protecttest.BoundManager, Users: []string{protecttest.BoundUser}, Groups: []string{protecttest.BoundGroup}},
	},
}

func clientOf(t testing.TB, config *rest.Config) *protect.Client {
	t.Helper()
	return lab.Must(protect.New(config))(t)
}

// protected returns a namespace on a server that enforces the settings, and that knows the users of protecttest.
func protected(t testing.TB, settings protect.Settings) *lab.Lab {
	t.Helper()
	l := lab.New(t)
	lab.Must(clientOf(t, l.Config()).On(t.Context(), settings))(t)
	protecttest.Prepare(t, l.Config())
	return l
}

func TestThePolicyAnswersEachRequestOfTheTable(t *testing.T) {
	protecttest.Run(t, protected(t, deny).Config())
}
