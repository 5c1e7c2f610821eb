package histories

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	counter "sync/atomic"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

var (
	from     = flag.Int("from", 0, "the seed of the first history")
	count    = flag.Int("histories", 120, "how many histories each test plays")
	cascades = flag.Int("cascades", 30, "how many histories to play beside the garbage collector")
	most     = flag.Int64("failures", 5, "stop after this many histories have failed")
	shrinks  = flag.Int("shrink", 1, "how many failing histories to cut down and print, for each rule")
)

const (
	players   = 4
	shortcuts = "unchanged, without a dry run"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func TestPromisesHoldInRandomHistories(t *testing.T) {
	w := newWorld(t)
	w.playAll(t, mix{rounds: 2, writes: 4, newManifest: 65, newFlags: 85, verify: 10})
	w.expect(t, map[string]int{
		"steps: apply": 10, "steps: rewrite": 10, "steps: refuse": 10, "steps: fail": 2, "remedies followed": 10,
		"reasons: take-over": 5, "reasons: revert": 5, "reasons: force-conflicts": 2, "reasons: adopt": 2,
	})
}

func TestUnchangedWithoutAskingIsSound(t *testing.T) {
	w := newWorld(t)
	w.playAll(t, mix{rounds: 4, writes: 2, newManifest: 25, newFlags: 25, verify: 50})
	w.expect(t, map[string]int{shortcuts: 100})
}

func TestSavedHistories(t *testing.T) {
	w := newWorld(t)
	files, err := filepath.Glob("testdata/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no histories: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".yaml"), func(t *testing.T) {
			var h history
			content, err := os.ReadFile(file)
			if err == nil {
				err = yaml.UnmarshalStrict(content, &h)
			}
			if err == nil {
				err = w.play(t.Context(), h)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
}

func (w *world) playAll(t *testing.T, m mix) {
	t.Helper()
	generator, seeds := m.histories(w.kinds), make(chan int)
	var failures sync.Map
	var failed counter.Int64
	var playing sync.WaitGroup
	for range players {
		playing.Go(func() {
			for seed := range seeds {
				h := generator.Example(seed)
				if err := w.play(t.Context(), h); err != nil {
					failures.Store(seed, err)
					failed.Add(1)
					t.Errorf("seed %d, %s: %s", seed, h.Kind, strings.SplitN(err.Error(), "\n", 2)[0])
				}
			}
		})
	}
	played := 0
	for ; played < *count && failed.Load() < *most; played++ {
		seeds <- *from + played
	}
	close(seeds)
	playing.Wait()

	var lines []string
	for _, what := range slices.Sorted(maps.Keys(w.tally.counts)) {
		lines = append(lines, fmt.Sprintf("%7d %s", w.tally.counts[what], what))
	}
	t.Logf("%d histories from seed %d:\n%s", played, *from, strings.Join(lines, "\n"))
	printed := map[string]int{}
	for seed := *from; seed < *from+*count; seed++ {
		found, _ := failures.Load(seed)
		if err, failed := found.(error); failed && printed[ruleOf(err)] < *shrinks {
			printed[ruleOf(err)]++
			h, err := w.shrink(t.Context(), generator.Example(seed), err)
			t.Logf("seed %d, cut down:\n%s%v", seed, h, err)
		}
	}
}

// String returns the history as YAML, one event a line.
func (h history) String() string {
	lines := "kind: " + h.Kind + "\nevents:\n"
	for _, e := range h.Events {
		lines += "- " + text(e) + "\n"
	}
	return lines
}

// expect fails unless some things happened at least so often in 100 histories.
func (w *world) expect(t *testing.T, least map[string]int) {
	t.Helper()
	for what, n := range least {
		if got := w.tally.counts[what]; !t.Failed() && *count >= 100 && got*100 < n**count {
			t.Errorf("%q happened %d times in %d histories, which is too seldom to prove much", what, got, *count)
		}
	}
}
