package fieldwarden

import (
	"fmt"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// selectItems sets aside the items that the selector passes over.
func (r *run) selectItems() {
	if r.options.Selector == nil || len(r.items) == 0 {
		return
	}
	r.unselected = r.where(func(it *item) bool { return !r.selects(it.manifest) })
	if r.items = r.where(func(it *item) bool { return r.selects(it.manifest) }); len(r.items) == 0 {
		r.abort(fmt.Errorf("no objects match the selector %q (%d were read)", r.options.Selector, len(r.unselected)))
	}
}

func (r *run) selects(content tree.Map) bool {
	return r.options.Selector == nil || r.options.Selector.Matches(tree.Labels(content))
}
