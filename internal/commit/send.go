package commit

import (
	"context"
	"slices"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// send makes one of the planner's writes, really or as a dry run.
func (c *Checked) send(
	ctx context.Context, api API, live *ownership.Object, write planner.Write, options cluster.WriteOptions,
) (reply cluster.Reply, err error) {
	key := c.target.Key
	options.Manager, options.Orphan = write.Manager, write.Orphan
	switch write.Verb {
	case planner.VerbApply:
		reply, err = api.Apply(ctx, key, write.Content, write.Force, options)
	case planner.VerbRewrite:
		reply, err = api.Rewrite(ctx, key, live.Content, write.Content, write.Entries, options)
	case planner.VerbCreate:
		// This is a probe or a restore, whose warnings are not about a manifest.
		return api.Create(ctx, key, write.Content, options)
	case planner.VerbDelete:
		reply, err = api.Delete(ctx, key, options)
	}
	if len(reply.Warnings) > 0 {
		// The object in the reply may hold values that admission has added.
		scrubber := c.scrubber(write, reply.Body)
		for _, warning := range reply.Warnings {
			c.warn(scrubber.Text(warning))
		}
	}
	return reply, err
}

// warn adds a warning to the step, and to the step of each later decision.
func (c *Checked) warn(text string) {
	if !slices.Contains(c.warnings, text) {
		c.warnings = append(slices.Clip(c.warnings), text)
		c.Step.Warnings = append(slices.Clip(c.Step.Warnings), text)
	}
}

// scrubber hides a Secret's values: those that were seen or sent, and those in a reply.
func (c *Checked) scrubber(write planner.Write, reply cluster.Raw) secret.Scrubber {
	resource := c.target.Key.Resource
	if resource.GroupKind() != kinds.Secret {
		return secret.Scrubber{}
	}
	contents := []tree.Map{write.Content}
	for _, state := range []cluster.Raw{c.Seen, reply} {
		if object, err := state.Object(resource); err == nil {
			contents = append(contents, object.Content)
		}
	}
	return secret.NewScrubber(contents...)
}
