package projection_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/projection"
)

func TestABadFileIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	example := string(lab.Must(os.ReadFile(exampleFile))(t))
	const lastField = "  - {view: .status.version, backing: .status.lastAttemptedRevision}\n"
	secondKind := func(pairs ...string) string {
		_, kind, _ := strings.Cut(example, "- view:")
		return lastField + strings.NewReplacer(pairs...).Replace("- view:"+kind)
	}
	for _, c := range []struct {
		from, to string
		// at is in the line that the error must name. The last such line counts, and to is the default.
		at, want string
	}{
		{from: "fieldwarden.io/v1", to: "fieldwarden.io/v2", want: "must be fieldwarden.io/v1"},
		{from: "kind: Projection", to: "kind: Policy", want: "must be Projection"},
		{from: "namePrefix:", to: "nameprefix:", want: `did you mean "namePrefix"`},
		{from: "namePrefix: redis-", to: "namePrefix: Redis_", want: "RFC 1123"},
		{from: "    namePrefix:", to: "    keyPrefix: 'a b'\n    namePrefix:", at: "keyPrefix", want: "alphanumeric"},
		{from: "    namePrefix:", to: "    keyPrefix: field\n    namePrefix:", at: "keyPrefix", want: "the projection's own annotations"},
		{from: "    namePrefix:", to: "    keyPrefix: apps.cozystack.io/\n    namePrefix:", at: "labels:", want: "the view's own labels"},
		{from: "    schema:", to: "    reservedKeys: top\n    schema:", at: "reservedKeys", want: "Everywhere or Top"},
		{from: "    plural: redises\n", to: "", at: "- view:", want: "view.plural: is required"},
		{from: "plural: redises", to: "plural: Redises", want: "DNS-1035"},
		{from: "apps.cozystack.io/v1alpha1", to: "v1alpha1", want: "GROUP/VERSION"},
		{from: "apps.cozystack.io/v1alpha1", to: "apps/v1alpha1", want: "at least one dot"},
		{from: "apps.cozystack.io/v1alpha1", to: "apps.cozystack.io/V1", want: "DNS-1035"},
		{from: "    plural: redises", to: "    plural: redises\n    scope: Global", at: "Global", want: "Unsupported value"},
		{from: "helm.toolkit.fluxcd.io/v2", to: "apps.cozystack.io/v1alpha1", want: "must differ from the view's"},
		{from: "helm.toolkit.fluxcd.io/v2\n    kind: HelmRelease\n    plural: helmreleases", to: "v1\n    kind: Secret\n    plural: secrets", at: "secrets", want: "Secrets cannot back a view"},
		{from: "application.kind: Redis", to: "application.kind: not valid", at: "labels:", want: "valid label"},
		{from: "type: boolean", to: "type: bool", want: "Unsupported value", at: "type: bool\n"},
		{from: "minimum: 0", to: "default: many", want: `the default must be of type integer, but it is "string"`},
		{from: "minimum: 0", to: "x-kubernetes-validations: [{rule: 'self >'}]", want: "compilation failed"},
		{from: "rules: {type: string}", to: "rules: {type: string, patern: x}", want: "no such keyword"},
		{from: "map-keys: [name]", to: "map-keys: [id]", want: "entries must all be names of item properties"},
		{from: "type: date,", to: "type: clock,", want: "must be one of"},
		{from: "jsonPath: .spec.replicas", to: "jsonPath: spec.replicas", want: "simple json path"},
		{from: "interval: 5m", to: "values: {replicas: 1}", at: "template:", want: "shows as .spec.replicas"},
		{from: "    template:\n", to: "    template:\n      metadata: {name: x}\n", at: "{name: x}", want: "only labels"},
		{from: "    template:\n", to: "    template:\n      metadata: {labels: {a: 1}}\n", at: "template:", want: "labels must be a string"},
		{from: "    template:\n      spec:\n", to: "    template:\n      spec: 1\n      more:\n", at: "{view: .spec,", want: ".spec of the backing object is not an object"},
		{from: "    columns:", to: "    scale: {specReplicasPath: .spec.count, statusReplicasPath: .status.count}\n    columns:", want: "no property .spec.count"},
		{from: "backing: .spec.values}", to: "backing: .metadata.labels.a}", want: "must be a string, but the type of .spec is object"},
		{from: "backing: .spec.values}", to: `backing: '.metadata.labels["a b"]'}`, want: "bad key"},
		{from: "view: .spec,", to: "view: .spce,", want: "no property .spce"},
		{from: "view: .spec,", to: "view: .metadata.labels,", want: "need no mapping"},
		{from: "backing: .spec.values}", to: "backing: '.spec.values[0]'}", want: "cannot enter a list"},
		{from: "backing: .spec.values}", to: "backing: .status.values}", want: "only the view's status"},
		{from: "backing: .spec.values}", to: "backing: .metadata.finalizers}", want: "except for one label or annotation"},
		{from: "backing: .spec.values}", to: `backing: '.metadata.labels["` + selectingLabel + `"]'}`, want: "selects the backing objects"},
		{from: "backing: .spec.values}", to: `backing: '.metadata.annotations["fieldwarden.io/view-owners"]'}`, want: "reserved for the projector"},
		{from: "backing: .status.lastAttemptedRevision", to: "backing: .status.conditions.x", want: "overlaps .status.conditions"},
		{from: "backing: .status.lastAttemptedRevision", to: "backing: .spec.revision", want: "must be under .status"},
		{from: lastField, to: "", at: "   version:", want: "no entry of fields maps .status.version"},
		{from: lastField, to: secondKind("redis-", "other-"), at: "- view:", want: `Duplicate value: "redises"`},
		{from: lastField, to: secondKind("kind: Redis\n    plural: redises", "kind: Cache\n    plural: caches"), at: "  backing:", want: `same objects as kind "Redis"`},
	} {
		if c.at == "" {
			c.at = c.to
		}
		text := strings.Replace(example, c.from, c.to, 1)
		place := fmt.Sprintf("p.yaml:%d: ", 1+strings.Count(text[:strings.LastIndex(text, c.at)], "\n"))
		if _, err := variant(t, c.from, c.to); err == nil || !strings.Contains(err.Error(), place) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q: error = %v, want %s and %s", c.to, err, place, c.want)
		}
	}
}

// The sample has every key of the first release. Never change it: add one for a new version.
func TestTheSampleOfAProjectionFileIsServed(t *testing.T) {
	t.Parallel()
	kinds := lab.Must(projection.ReadFile("testdata/projection-v1.yaml"))(t)
	kinds[0].WritableStatus = true // The upgrade step for a status that users write.
	w := newWorld(t, kinds...)
	wantEqual(t, "generation", w.apply("a", "spec: {text: hello}").GetGeneration(), 1)
	wantEqual(t, "generation", w.apply("a", "spec: {text: goodbye, team: blue}").GetGeneration(), 2)
	requests, _ := w.during(func() { w.apply("b", "status: {phase: Shown}", "status") })
	wantEqual(t, "requests for a status kept outside the backing status", requests, "GET, PUT")
	wantEqual(t, "generation", w.get().GetGeneration(), 2)
	wantAt(t, w.release(), "data", "{banner.txt: goodbye, phase: Shown, origin: "+w.namespace+"/db}")
	wantAt(t, w.release(), "metadata.labels", "{banner: 'true', example.com/team: blue, name: db}")
	w.wantConflict("c", "spec: {team: red}", "a", ".spec.team")

	w = newWorld(t, kinds[1], kinds[0])
	name := strings.ToLower(w.cluster.Namespace(t))
	w.apply("a", "{metadata: {name: "+name+"}, spec: {rank: 5}}")
	wantAt(t, lab.Must(w.backing.Get(t.Context(), "tier-"+name, metav1.GetOptions{}))(t), "value", "5")
	wantEqual(t, "list", names(lab.Must(w.view.List(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + name}))(t)), name)
	_, err := w.tryApply("a", "{metadata: {name: "+name+"}, spec: {rank: 6}}", metav1.ApplyOptions{})
	wantStatus(t, err, http.StatusUnprocessableEntity, `Tier.example.com "`+name+`"`, "spec.rank: ")
}
