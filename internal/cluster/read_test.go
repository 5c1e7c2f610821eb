package cluster

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// A collection serves the things 0 to size-1 in pages.
type collection struct {
	size int
	// expiries is how many continue tokens it answers with 410.
	expiries  int
	forbidden bool

	mu          sync.Mutex
	lists, gets int
}

func thing(i int) string { return fmt.Sprintf(`{"metadata":{"name":"%d","namespace":"ns"}}`, i) }

func (c *collection) serve(w http.ResponseWriter, r *http.Request) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i, err := strconv.Atoi(path.Base(r.URL.Path)); err == nil {
		if c.gets++; i >= c.size {
			return status(404, "NotFound", "")(w, r)
		}
		return answer(200, thing(i))(w, r)
	}
	from, _ := strconv.Atoi(r.URL.Query().Get("continue"))
	limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
	limit = cmp.Or(limit, c.size)
	switch c.lists++; {
	case c.forbidden:
		return status(403, "Forbidden", "")(w, r)
	case from > 0 && c.expiries > 0:
		c.expiries--
		return status(410, "Expired", "the continue token is too old")(w, r)
	}
	var items []string
	for i := from; i < min(from+limit, c.size); i++ {
		items = append(items, thing(i))
	}
	metadata := ""
	if left := c.size - from - limit; left > 0 {
		metadata = fmt.Sprintf(`"continue":"%d","remainingItemCount":%d`, from+limit, left)
	}
	return answer(200, fmt.Sprintf(`{"metadata":{%s},"items":[%s]}`, metadata, strings.Join(items, ",")))(w, r)
}

func TestAListStartsAgainWhenItsTokenExpires(t *testing.T) {
	for expiries := range listRestarts + 2 {
		server, items := &collection{size: 1200, expiries: expiries}, 0
		err := stub(server.serve).cluster(t, Options{}).List(t.Context(), things, ListOptions{}, func(page Page) bool {
			if page.Restarted {
				items = 0
			}
			items += len(page.Items)
			return true
		})
		if err != nil || items != server.size {
			t.Errorf("after %d expiries: %d items, %v", expiries, items, err)
		}
	}
}

func TestReadFindsEachObjectOnceWhateverBecomesOfTheList(t *testing.T) {
	for name, c := range map[string]struct {
		server *collection
		// The keys are the last few things, and one that does not exist.
		wanted, lists, gets int
	}{
		"many":                {&collection{size: 1200}, 1000, 3, 0},
		"a few":               {&collection{size: 1200}, 3, 0, 4},
		"some among many":     {&collection{size: 20000}, 10, 1, 11},
		"410 in mid-list":     {&collection{size: 1200, expiries: 1}, 1000, 5, 0},
		"410 again and again": {&collection{size: 1200, expiries: 100}, 1000, 7, 0},
		"no right to list":    {&collection{size: 1200, forbidden: true}, 100, 1, 101},
	} {
		t.Run(name, func(t *testing.T) {
			var keys []Key
			for i := c.server.size - c.wanted; i <= c.server.size; i++ {
				keys = append(keys, Key{things, "ns", strconv.Itoa(i)})
			}
			calls := make([]int, len(keys))
			stub(c.server.serve).cluster(t, Options{}).Read(t.Context(), keys, func(i int, object Raw, err error) {
				calls[i]++
				if _, name := object.Name(); err != nil || (i == c.wanted) != (object == nil) || object != nil && name != keys[i].Name {
					t.Errorf("%s is %s, %v", keys[i].Name, object, err)
				}
			})
			for i, n := range calls {
				if n != 1 {
					t.Fatalf("%s was reported %d times", keys[i].Name, n)
				}
			}
			if c.server.lists != c.lists || c.server.gets != c.gets {
				t.Errorf("%d lists and %d gets, want %d and %d", c.server.lists, c.server.gets, c.lists, c.gets)
			}
		})
	}
}
