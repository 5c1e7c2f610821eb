package released

import (
	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/conformance"
	"github.com/fieldwarden/fieldwarden/fakecluster"
)

// The docs of the first release show these names in their text and tables, with no package or
// type before them. The check of the docs cannot tell such a name from any other word, so the
// compiler checks them here.
var (
	_ = fieldwarden.Options{
		ForceConflicts: true, Adopt: true, AdoptFrom: []string{}, TakeOver: []string{}, Revert: fieldwarden.RevertAll,
		Trust: []string{}, Ignore: []string{}, Share: true, Recreate: true, Rules: []fieldwarden.Rule{{CreateOnly: new(true)}},
	}

	_ = conformance.Kind{
		Base: nil, ClusterScoped: true, StatusField: conformance.Field{}, ScalePath: "",
		StrategicMerge: true, UnconditionalUpdate: true, NoGeneration: true,
	}
	_ = []any{conformance.Check, conformance.Preinstalled, conformance.Skip, conformance.Widget}

	_ = []any{
		fakecluster.New, fakecluster.WithCRDs, fakecluster.WithObjectFiles, fakecluster.WithoutValidation,
		fakecluster.WithNamespaceCheck, (*fakecluster.Cluster).Close, (*fakecluster.Cluster).WriteKubeconfig,
		(*fakecluster.Hook).Count,
	}
	builder = fakecluster.NewClientBuilder()
	_       = []any{
		builder.WithLists, builder.WithRuntimeObjects, builder.WithIndex, builder.WithInterceptorFuncs,
		builder.WithRESTMapper, builder.WithTypeConverters, builder.WithOptions, builder.Start,
	}
)
