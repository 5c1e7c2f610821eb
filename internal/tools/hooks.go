package tools

import (
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// HelmHookEvents returns the events, such as "pre-install", at which Helm creates an object.
// It returns nil for an object that is no hook.
func HelmHookEvents(content tree.Map) (events []string) {
	for word := range strings.SplitSeq(tree.Field[string](content, "metadata", "annotations", "helm.sh/hook"), ",") {
		if event := strings.ToLower(strings.TrimSpace(word)); event != "" {
			events = append(events, event)
		}
	}
	return events
}

var otherHelmEvents = []string{"pre-delete", "post-delete", "pre-rollback", "post-rollback", "test", "test-success", "test-failure"}

// HelmDeploysOn reports whether an event may be part of an install or an upgrade.
func HelmDeploysOn(event string) bool { return !slices.Contains(otherHelmEvents, event) }
