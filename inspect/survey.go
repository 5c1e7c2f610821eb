package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A survey compares objects with what was deployed, for Drift, Revert and Hold. It lists
// metadata first, and reads whole only the objects that this does not show to be intact.
type survey struct {
	*Client
	options  DriftOptions
	releases *releases
	// visit is given each object that was read whole. Its calls do not overlap.
	visit func(*comparison)

	mu       sync.Mutex
	bases    map[Basis]int
	skipped  []Skipped
	warnings map[string]bool
	problems []error
	// fatal is an error after which no other object would fare better.
	fatal error
}

// A candidate is an object that has to be read whole.
type candidate struct {
	key cluster.Key
	// named says that the user asked for this very object.
	named bool
	// manifest is the user's, or nil.
	manifest         tree.Map
	source           plan.Source
	namespaceOmitted bool
	// release is set if Helm deploys the object.
	release releaseID
}

func (c *Client) newSurvey(options DriftOptions) *survey {
	return &survey{Client: c, options: options, releases: &releases{cluster: c.cluster}, bases: map[Basis]int{}, warnings: map[string]bool{}}
}

func (s *survey) run(ctx context.Context, selection Selection) (err error) {
	var candidates []candidate
	if s.options.Manifests != nil {
		candidates, err = s.locateManifests(ctx, selection)
	} else {
		candidates, err = s.scan(ctx, selection)
	}
	if err != nil {
		return err
	}
	s.readWhole(ctx, candidates)
	if err := cmp.Or(context.Cause(ctx), s.fatal); err != nil {
		return err
	}
	if s.options.Manifests != nil && len(s.bases) == 0 && len(s.skipped) > 0 {
		return fmt.Errorf("no object could be read: %w", s.skipped[0].cause)
	}
	return nil
}

func (s *survey) runOne(ctx context.Context, object plan.Ref) error {
	if s.options.Manifests != nil {
		return errors.New("a call for one object takes no manifests")
	}
	key, err := s.keyOf(ctx, object)
	if err != nil {
		return fmt.Errorf("%s: %w", object, err)
	}
	raw, err := s.cluster.Get(ctx, key)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", object, err)
	case raw == nil:
		return notFound(key)
	}
	s.compareRaw(ctx, candidate{key: key, named: true}, raw)
	return s.fatal
}

// keyOf looks an object's kind up, and checks what goes into its URL.
func (s *survey) keyOf(ctx context.Context, object plan.Ref) (cluster.Key, error) {
	if object.APIVersion == "" || object.Kind == "" || object.Name == "" {
		return cluster.Key{}, errors.New("it lacks its apiVersion, kind or metadata.name")
	}
	kind := object.GroupVersionKind()
	for _, part := range []string{kind.Group, kind.Version, object.Namespace, object.Name} {
		if problems := rest.IsValidPathSegmentName(part); len(problems) > 0 {
			return cluster.Key{}, fmt.Errorf("%q %s", part, problems[0])
		}
	}
	resource, err := s.cluster.Resource(ctx, kind)
	key := cluster.Key{Resource: resource, Name: object.Name}
	if resource.Namespaced {
		key.Namespace = cmp.Or(object.Namespace, metav1.NamespaceDefault)
	}
	return key, err
}

func (s *survey) locateManifests(ctx context.Context, selection Selection) (candidates []candidate, err error) {
	if len(s.options.Manifests) == 0 {
		return nil, errors.New("the input holds no objects")
	}
	input, err := indexDump(s.options.Manifests)
	if err != nil {
		return nil, err
	}
	chosen, err := input.choose(s.options.Manifests, Selection{Targets: selection.Targets, Selector: selection.Selector})
	if err != nil {
		return nil, err
	}
	s.cluster.RefreshModels()
	seen := map[objectID]candidate{}
	for _, m := range chosen {
		ref := ownership.RefOf(m.Object)
		c := candidate{named: true, manifest: m.Object, source: m.Source, namespaceOmitted: ref.Namespace == ""}
		ref.Namespace = cmp.Or(ref.Namespace, selection.Namespace)
		c.key, err = s.keyOf(ctx, ref)
		first, twice := seen[idOf(c.key.Ref())]
		switch {
		case commit.EndsRun(ctx, err):
			return nil, err
		case err != nil:
		case twice && tree.Equal(first.manifest, c.manifest): // Two subcharts may render the same CRD.
		case twice:
			err = fmt.Errorf("this object is given twice; the first is at %s, and the two differ", cmp.Or(first.source.String(), "an earlier place"))
		case s.options.EnforceNamespace && c.key.Resource.Namespaced && ref.Namespace != selection.Namespace:
			err = fmt.Errorf("its namespace is %q, but the run is for the namespace %q\n"+
				"to allow other namespaces, use --default-namespace in place of -n", ref.Namespace, selection.Namespace)
		default:
			seen[idOf(c.key.Ref())], candidates = c, append(candidates, c)
		}
		s.fail(ctx, ref, m.Source, err)
	}
	return candidates, nil
}

func (s *survey) scan(ctx context.Context, selection Selection) (candidates []candidate, err error) {
	scope, err := s.resolve(ctx, selection)
	if err != nil {
		return nil, err
	}
	s.skipped, err = (&scanner{scope: scope, client: s.Client, metadataOnly: true, visit: func(found scanned) {
		c := candidate{key: found.key, named: scope.targets[found.target].name != ""}
		subject := deployer.Find(found.Object, s.options.hints())
		id, byHelm := releaseOf(subject)
		if byHelm {
			c.release = id
		}
		basis, intact := NotDeployed, false
		if !byHelm && !c.named {
			basis, intact = s.screen(ctx, found.key, subject)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if intact {
			s.bases[basis]++
		} else {
			candidates = append(candidates, c)
		}
	}}).run(ctx)
	return candidates, err
}

// screen reports whether an object's metadata proves that it has not drifted.
func (s *survey) screen(ctx context.Context, key cluster.Key, subject *deployer.Subject) (basis Basis, intact bool) {
	rules, basis := planner.DriftRules{MetadataOnly: true}, FromManagedFields
	if manifest := planner.LastApplied(subject); manifest != nil {
		var err error
		rules.Wanted, err = s.wanted(ctx, key.Resource, manifest)
		if err != nil || manifest["apiVersion"] != subject.Content["apiVersion"] || len(subject.Entries) == 0 {
			return "", false
		}
		basis = FromLastApplied
	}
	drift := planner.FindDrift(subject, rules, time.Now())
	if drift.Deployer == "" && rules.Wanted == nil {
		basis = NotDeployed
	}
	return basis, len(drift.Fields) == 0 && !drift.Unfinished && drift.HoldErr == nil
}

func (s *survey) readWhole(ctx context.Context, candidates []candidate) {
	keys, wanted := make([]cluster.Key, len(candidates)), map[releaseID]bool{}
	for i, c := range candidates {
		keys[i], wanted[c.release] = c.key, true
	}
	delete(wanted, releaseID{})
	var readers errgroup.Group
	readers.SetLimit(listsAtOnce)
	for id := range wanted {
		readers.Go(func() error {
			s.releases.get(ctx, id) // This only makes the requests overlap.
			return nil
		})
	}
	_ = readers.Wait() // Each release holds its own error.
	s.cluster.Read(ctx, keys, func(i int, raw cluster.Raw, err error) {
		switch c := candidates[i]; {
		case apierrors.IsForbidden(err):
			s.forbid(c.key.Resource, err)
		case err != nil:
			s.fail(ctx, c.key.Ref(), c.source, err)
		case raw != nil:
			s.compareRaw(ctx, c, raw)
		// A Helm hook is deleted after it has run.
		case c.manifest != nil && tree.Field[string](c.manifest, "metadata", "annotations", "helm.sh/hook") == "":
			s.report(&comparison{candidate: c, basis: FromManifest})
		}
	})
}

func (s *survey) report(found *comparison) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bases[found.basis]++
	s.visit(found)
}

// objects counts what has been compared.
func (s *survey) objects() (total int) {
	for _, n := range s.bases {
		total += n
	}
	return total
}

func (s *survey) warn(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.warnings[fmt.Sprintf(format, args...)] = true
}

func (s *survey) sortedWarnings() []string { return slices.Sorted(maps.Keys(s.warnings)) }

func (s *survey) forbid(resource cluster.Resource, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := cluster.Served{Resource: resource}.Name()
	if !slices.ContainsFunc(s.skipped, func(kind Skipped) bool { return kind.Resource == name }) {
		s.skipped = append(s.skipped, Skipped{Resource: name, Forbidden: true, Message: cause.Error(), cause: cause})
	}
}

// fail notes the error of one object, if there is one.
func (s *survey) fail(ctx context.Context, object plan.Ref, source plan.Source, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err == nil:
	case commit.EndsRun(ctx, err):
		s.fatal = cmp.Or(s.fatal, err)
	case source.File != "":
		s.problems = append(s.problems, fmt.Errorf("%s (%s): %w", object, source, err))
	default:
		s.problems = append(s.problems, fmt.Errorf("%s: %w", object, err))
	}
}

// problem joins the errors of single objects.
func (s *survey) problem() error {
	slices.SortFunc(s.problems, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return errors.Join(s.problems...)
}
