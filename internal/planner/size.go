package planner

import (
	"encoding/json"
	"fmt"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

const (
	// etcdLimit is etcd's default limit on a request.
	etcdLimit = 1536 << 10
	// sizeMargin is room for the key, for encryption, and for what the server and admission add.
	sizeMargin = 32 << 10
)

// CheckSize rejects a rewrite that etcd may find too large. The server would store it
// without managedFields and report success, and a dry run does not show that. It does
// not do this to an apply.
func CheckSize(write Write) error {
	if write.Verb != VerbRewrite {
		return nil
	}
	size := protobufSize(write.Content)
	if !kinds.BuiltIn(ownership.RefOf(write.Content).GroupVersionKind().Group) {
		text, _ := json.Marshal(write.Content) // It was decoded from JSON.
		size = len(text)
	}
	for _, entry := range write.Entries {
		fields, _ := entry.Recorded().ToJSON() // It was parsed from JSON.
		size += len(fields)
	}
	if size+sizeMargin <= etcdLimit {
		return nil
	}
	return Invalid(fmt.Sprintf("with its managedFields it would take about %d KiB, and etcd stores %d KiB at most; "+
		"the server would erase all its owners to make it fit, so make the object smaller", size>>10, etcdLimit>>10))
}

// protobufSize estimates, from above, what the content of a built-in kind takes in etcd.
func protobufSize(v any) int {
	const tagAndLength = 4
	size := tagAndLength
	switch v := v.(type) {
	case tree.Map:
		for name, child := range v {
			size += tagAndLength + len(name) + protobufSize(child)
		}
	case []any:
		for _, item := range v {
			size += protobufSize(item)
		}
	case string:
		size += len(v)
	}
	return size
}

// Undo returns the rewrite that gives a stored object the content and the owners that it had before.
func Undo(before, stored *ownership.Object, manager string) Write {
	content := tree.Copy(before.Content)
	for _, name := range []string{"resourceVersion", "generation"} {
		if v, has := tree.Get(stored.Content, tree.Path("metadata", name)); has {
			tree.Set(content, tree.Path("metadata", name), v)
		}
	}
	return Write{Verb: VerbRewrite, Manager: manager, Content: content, Entries: before.Entries}
}

// IsLarge reports whether a goal has a manifest of thousands of values.
func IsLarge(goal Goal) bool {
	left := 1000
	return tree.AnyLeaf(manifestOf(goal), func(any) bool { left--; return left == 0 })
}

func manifestOf(goal Goal) tree.Map {
	if apply, ok := goal.(Apply); ok {
		return apply.Manifest
	}
	if revert, ok := goal.(Revert); ok && revert.Rules.Wanted != nil {
		return revert.Rules.Wanted.Content
	}
	return nil
}

// Detach returns a goal that shares no memory with the manifests that the user gave us.
func Detach(goal Goal) Goal {
	switch goal := goal.(type) {
	case Apply:
		goal.Manifest = tree.Copy(goal.Manifest)
		return goal
	case Revert:
		if goal.Rules.Wanted != nil {
			goal.Rules.Wanted = new(*goal.Rules.Wanted)
			goal.Rules.Wanted.Content = tree.Copy(goal.Rules.Wanted.Content)
		}
		return goal
	}
	return goal
}
