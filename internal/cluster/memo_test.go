package cluster

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestAMemoFetchesOnceAndForgetsErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m memo[string, int]
		fetches := 0
		fetch := func() (int, error) {
			time.Sleep(time.Second)
			if fetches++; fetches == 1 {
				return 0, errors.New("not now")
			}
			return fetches, nil
		}
		for _, want := range []struct {
			value, fetches int
			fresh          bool
		}{{0, 1, true}, {2, 2, true}, {2, 2, false}} {
			var callers sync.WaitGroup
			for range 5 {
				callers.Go(func() {
					if value, fresh, err := m.get(t.Context(), "key", fetch); value != want.value || fresh != want.fresh || (err != nil) != (value == 0) {
						t.Errorf("got %d, fresh %t, %v; want %+v", value, fresh, err, want)
					}
				})
			}
			if callers.Wait(); fetches != want.fetches {
				t.Errorf("%d fetches, want %+v", fetches, want)
			}
		}
	})
}

func TestOneCallersCancelDoesNotFailAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m memo[string, int]
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		go func() { _, _, _ = m.get(ctx, "key", func() (int, error) { <-ctx.Done(); return 0, ctx.Err() }) }()
		synctest.Wait()
		if value, _, err := m.get(t.Context(), "key", func() (int, error) { return 7, nil }); value != 7 || err != nil {
			t.Errorf("got %d, %v", value, err)
		}
	})
}
