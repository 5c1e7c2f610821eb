package faults

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
)

// longList is a Deployment with the variables from first up to last.
func (w *world) longList(name string, first, last int, value string) *object {
	var env []any
	for i := first; i < last; i++ {
		env = append(env, map[string]any{"name": fmt.Sprint("V", i*7919%100003), "value": value})
	}
	manifest := w.deployment(name, "a", "image")
	containers(manifest)[0].(map[string]any)["env"] = env
	return manifest
}

// BenchmarkLongList splits the time of one Apply into the server's and our own.
func BenchmarkLongList(b *testing.B) {
	type options = fieldwarden.Options
	w := newWorld(b)
	var waited atomic.Int64
	client := w.connect(testproxy.Start(b, w.Server.Config(), func(x *testproxy.Exchange) {
		began := time.Now()
		answer := x.Send()
		waited.Add(int64(time.Since(began)))
		x.Reply(answer)
	}).Config(), schemaCache)
	ours := func(name string, n int) { w.apply(options{}, w.longList(name, 0, n, "old")) }
	edited := func(manager string) func(string, int) {
		return func(name string, n int) {
			ours(name, n)
			live := w.Get(w.deployment(name, "a"))
			containers(live)[0] = containers(w.longList(name, 0, n+n/2, "edited"))[0]
			_, err := w.Resource(live).Update(w.Context(), live, metav1.UpdateOptions{FieldManager: manager})
			w.Must(err)
		}
	}
	objects := 0
	for _, c := range []struct {
		name    string
		setup   func(name string, n int)
		options options
	}{
		{"create", func(string, int) {}, options{}},
		{"unchanged", func(name string, n int) { w.apply(options{}, w.longList(name, 0, n, "new")) }, options{}},
		{"change", ours, options{}},
		{"force", edited("rival"), options{ForceConflicts: true}},
		{"take-over", func(name string, n int) { w.Create("legacy", w.longList(name, n/2, n+n/2, "old")) }, options{TakeOver: []string{"legacy"}}},
		{"revert", edited("kubectl-edit"), options{Revert: fieldwarden.RevertAll}},
		{"revert-unowned", func(name string, n int) {
			w.apply(options{}, w.longList(name, 0, n/2, "old"))
			entries := w.Get(w.deployment(name, "a")).GetManagedFields()
			w.apply(options{}, w.longList(name, 0, n+n/2, "old"))
			live := w.Get(w.deployment(name, "a"))
			live.SetManagedFields(entries)
			_, err := w.Resource(live).Update(w.Context(), live, metav1.UpdateOptions{FieldManager: "test"})
			w.Must(err)
		}, options{Revert: fieldwarden.RevertAll}},
		{"ignore", ours, options{Ignore: []string{".spec.template.spec.containers[*].env[*].value"}}},
		{"ignore-theirs", edited("rival"), options{Ignore: []string{".spec.template.spec.containers[*].env[*].value"}}},
		{"ignore-items", ours, options{Ignore: []string{".spec.template.spec.containers[*].env[*]"}}},
		{"ignore-items-theirs", edited("rival"), options{Ignore: []string{".spec.template.spec.containers[*].env[*]"}}},
		{"ignore-items-unlisted", func(name string, n int) { w.apply(options{}, w.longList(name, n/2, n+n/2, "old")) }, options{Ignore: []string{".spec.template.spec.containers[*].env[*]"}}},
	} {
		for _, n := range []int{500, 5000} {
			b.Run(fmt.Sprint(c.name, "/", n), func(b *testing.B) {
				client := w.with(client, c.options)
				waited.Store(0)
				for b.Loop() {
					b.StopTimer()
					objects++
					manifest := w.longList(fmt.Sprint("long-", objects), 0, n, "new")
					c.setup(manifest.GetName(), n)
					b.StartTimer()
					if _, err := client.Apply(b.Context(), manifest); err != nil {
						b.Fatal(err)
					}
				}
				server := time.Duration(waited.Load())
				b.ReportMetric(float64(server.Milliseconds())/float64(b.N), "server-ms/op")
				b.ReportMetric(float64((b.Elapsed()-server).Milliseconds())/float64(b.N), "own-ms/op")
			})
		}
	}
}
