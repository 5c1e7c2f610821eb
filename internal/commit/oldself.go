package commit

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
)

// How long the server may go on counting an object that has been deleted.
const (
	// cachedFor is for admission, which reads from caches.
	cachedFor = 3 * time.Second
	// chargedFor is for a quota, whose usage only a controller lowers.
	chargedFor = time.Minute
)

// outwaitsOldSelf pauses and reports true if the second half of a recreate may have been
// rejected only because of the object that was just deleted.
func (w *writer) outwaitsOldSelf(err error, since time.Time) bool {
	var patience time.Duration
	switch {
	case err == nil:
	case apierr.QuotaExcess(err) != nil:
		patience = chargedFor
	case apierrors.IsForbidden(err) || apierr.IsDenial(err) || apierr.AlreadyAllocated.In(err.Error()):
		patience = cachedFor
	}
	if time.Since(since) >= patience {
		return false
	}
	select {
	case <-w.ctx.Done():
		return false
	case <-time.After(cachedFor / 10):
		return true
	}
}
