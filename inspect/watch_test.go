package inspect_test

import (
	"fmt"
	"iter"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
)

func TestAWatchTellsChangesOfValuesAndOwnersAndFights(t *testing.T) {
	w := newWorld(t)
	w.apply("flux", configMap("data: {a: '1'}"))
	next, stop := iter.Pull2(w.Watch(t.Context(), w.selection(), inspect.BlameOptions{Paths: []string{".data"}}))
	defer stop()
	expect := func(want string) {
		t.Helper()
		event, err, _ := next()
		words := []string{string(event.Type)}
		for _, c := range event.Changes {
			words = append(words, fmt.Sprintf("%s %s>%s %s>%s", c.Path, c.Before, c.After,
				ownersOf(inspect.Field{Owners: c.OwnersBefore}), ownersOf(inspect.Field{Owners: c.OwnersAfter})))
			if c.Fight != nil {
				words = append(words, fmt.Sprint(*c.Fight))
			}
		}
		if got := strings.Join(words, " "); err != nil || got != want {
			t.Fatalf("got %s (%v), not %s", got, err, want)
		}
	}
	expect("existing")
	w.patch("other", "metadata: {labels: {outside: the-path}}")
	w.patch("operator", "data: {a: '2'}")
	expect(`changed .data.a "1">"2" flux/Apply>operator/Update`)
	w.apply("flux", configMap("data: {a: '1'}"))
	expect(`changed .data.a "2">"1" operator/Update>flux/Apply`)
	w.patch("operator", "data: {a: '2'}")
	expect(`changed .data.a "1">"2" flux/Apply>operator/Update {[operator flux] 3}`)
	w.patch("third", "data: {a: '3'}")
	expect(`changed .data.a "2">"3" operator/Update>third/Update`)
	w.apply("flux", configMap("data: {a: '3', b: '1'}"))
	expect(`changed .data.a "3">"3" third/Update>flux/Apply,third/Update .data.b >"1" >flux/Apply`)
	w.patch("third", "data: {b: null}")
	expect(`changed .data.b "1"> flux/Apply>`)
	w.Must(w.Resource(w.last).Delete(t.Context(), "app", metav1.DeleteOptions{}))
	expect("deleted")
	w.apply("flux", configMap("data: {a: '1'}"))
	expect("created")
}

func TestAPipelineThatKeepsRevertingAnEditIsInAFight(t *testing.T) {
	w := newWorld(t)
	w.apply("platform", configMap("data: {a: '1', b: '1'}"))
	next, stop := iter.Pull2(w.Watch(t.Context(), w.selection(), inspect.BlameOptions{Paths: []string{".data"}}))
	defer stop()
	if event, err, _ := next(); err != nil || event.Type != inspect.Existing {
		t.Fatalf("the first event is %v, %v", event, err)
	}
	pipeline := must(fieldwarden.New(w.Config(), fieldwarden.Options{FieldManager: "platform", Namespace: w.Namespace, Revert: fieldwarden.RevertManual}))
	for range 2 {
		w.patch("kubectl-edit", "data: {a: '2'}")
		must(pipeline.Apply(t.Context(), lab.Parse(t, configMap("data: {a: '1', b: '1'}"))))
	}
	w.Must(w.Resource(w.last).Delete(t.Context(), "app", metav1.DeleteOptions{}))
	var fights []inspect.Fight
	for event, err, ok := next(); event.Type != inspect.Deleted; event, err, ok = next() {
		if err != nil || !ok {
			t.Fatalf("the watch ended: %v", err)
		}
		for _, change := range event.Changes {
			if change.Fight != nil {
				fights = append(fights, *change.Fight)
			}
		}
	}
	if got, want := fmt.Sprint(fights), "[{[kubectl-edit platform] 3} {[platform kubectl-edit] 4}]"; got != want {
		t.Errorf("the fights are %s, not %s", got, want)
	}
}
