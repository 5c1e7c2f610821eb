package fakecluster_test

import (
	"testing"

	"github.com/fieldwarden/fieldwarden/fakecluster"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/protecttest"
	"github.com/fieldwarden/fieldwarden/protect"
)

// The tests of package protect run the same table on the real server.
func TestProtectAnswersEachRequestOfItsTable(t *testing.T) {
	t.Parallel()
	config := fakecluster.Start(t).Config()
	lab.Must(lab.Must(protect.New(config))(t).On(t.Context(), protect.Settings{
		Mode: protect.Deny, Trust: []string{protecttest.TrustedManager},
		Bindings: []protect.Binding{
			{Manager: protecttest.BoundManager, Users: []string{protecttest.BoundUser}, Groups: []string{protecttest.BoundGroup}},
		},
	}))(t)
	protecttest.Run(t, config)
}
