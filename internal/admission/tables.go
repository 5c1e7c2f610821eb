package admission

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tools"
	"github.com/fieldwarden/fieldwarden/plan"
)

// text is a CEL string. Every name enters the policy through it. CEL reads Go's escapes.
func text(s string) string { return strconv.QuoteToASCII(s) }

func list(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = text(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func anyOf(conditions []string) string {
	if len(conditions) == 0 {
		return "false"
	}
	return "(" + strings.Join(conditions, " || ") + ")"
}

// spellings splits names, as [tools.Matches] reads them, into whole names and prefixes.
func spellings(names []string) (whole, prefixes []string) {
	for _, name := range names {
		if prefix, star := strings.CutSuffix(name, "*"); star {
			prefixes = append(prefixes, prefix)
		} else {
			whole = append(whole, name, name+".exe")
		}
	}
	return whole, prefixes
}

// matches is true if a manager has one of the names.
func matches(manager string, names []string) string {
	var conditions []string
	whole, prefixes := spellings(names)
	if whole != nil {
		conditions = append(conditions, manager+" in "+list(whole))
	}
	for _, prefix := range prefixes {
		conditions = append(conditions, manager+".startsWith("+text(prefix)+")")
	}
	return anyOf(conditions)
}

// lookUp is the optional value of a label or annotation.
func lookUp(object string, in tools.Place, key string) string {
	return fmt.Sprintf("%s.metadata.?%s[?%s]", object, in, text(key))
}

func valueOf(object string, in tools.Place, key string) string {
	return "string(" + lookUp(object, in, key) + ".orValue(''))"
}

// tables is what the templates are filled in from. Its methods return CEL.
type tables struct {
	Options
	// scope comes before the names boundNames and subjects. See bindings.go.
	scope string
}

// annotationKeys has our annotations, by their names in the templates.
var annotationKeys = map[string]string{
	"owner": ownership.OwnerAnnotation, "applied": ownership.AppliedAnnotation, "hold": ownership.HoldAnnotation,
	"adopt-from": ownership.AdoptFromAnnotation,
}

// Annotation is the value of one of our annotations, or the empty string.
func (tables) Annotation(object, name string) string {
	return valueOf(object, tools.Annotations, annotationKeys[name])
}

// Owns is true if an entry owns one of our annotations.
func (tables) Owns(entry, name string) string {
	return entry + ".?fieldsV1[?'f:metadata'][?'f:annotations'][?" + text("f:"+annotationKeys[name]) + "].hasValue()"
}

// Commands lists the managers that our commands change an owner's fields under.
func (tables) Commands() string {
	return list([]string{ownership.RevertManager, ownership.RestoreManager, ownership.TransferManager})
}

// Names are the names that the rules mention.
func (tables) Names() map[string]string {
	return map[string]string{
		"probe": ProbeManager, "answer": ProbeAnswer, "controller": controllerUser,
		"revert": ownership.RevertManager, "hold": ownership.HoldManager, "transfer": ownership.TransferManager,
		"rewrite": ownership.RewriteSuffix, "shared": ownership.SharedSuffix, "clientSide": ownership.ClientSideApply,
		"ownerKey": ownership.OwnerAnnotation, "holdKey": ownership.HoldAnnotation, "adoptKey": ownership.AdoptFromAnnotation,
	}
}

// Kind is true if the tables give a manager one of the kinds. Our own commands have rules of their own.
func (tables) Kind(manager string, kinds ...plan.ManagerKind) string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(ownership.ManagerKinds)) {
		ours := name == ownership.RevertManager || name == ownership.HoldManager
		if !ours && slices.Contains(kinds, ownership.ManagerKinds[name]) {
			names = append(names, name)
		}
	}
	if slices.Contains(kinds, plan.DeployTool) {
		for _, tool := range tools.All {
			names = append(names, tool.Managers...)
		}
	}
	return matches(manager, names)
}

// Kinds names the kinds of manager.
func (tables) Kinds() map[string]plan.ManagerKind {
	return map[string]plan.ManagerKind{
		"person": plan.Person, "tool": plan.DeployTool, "controller": plan.Controller,
	}
}

// SameTool is true if two managers are one tool's. Some put their version in the name.
func (tables) SameTool(a, b string) string {
	var conditions []string
	for _, tool := range tools.All {
		if whole, prefixes := spellings(tool.Managers); len(whole) > 2 || prefixes != nil {
			conditions = append(conditions, matches(a, tool.Managers)+"\n&& "+matches(b, tool.Managers))
		}
	}
	return anyOf(conditions)
}

// BuiltInGroups lists the API groups whose schemas no CRD can change.
func (tables) BuiltInGroups() string {
	groups := []string{"apiextensions.k8s.io", "apiregistration.k8s.io"}
	// The shared scheme will not do: a program may have added its own kinds to it.
	builtIn := runtime.NewScheme()
	utilruntime.Must(scheme.AddToScheme(builtIn))
	for _, version := range builtIn.PrioritizedVersionsAllGroups() {
		groups = append(groups, version.Group)
	}
	slices.Sort(groups)
	return list(slices.Compact(groups))
}

// A mark is a row of the table of tools, with the managers that write it.
type mark struct {
	tools.Mark
	managers []string
}

func marks() (all []mark) {
	for _, tool := range tools.All {
		managers := slices.Clone(tool.Managers)
		for _, driver := range tools.All {
			if driver.Drives == tool.Name {
				managers = append(managers, driver.Managers...)
			}
		}
		for _, m := range tool.Marks {
			all = append(all, mark{m, managers})
		}
	}
	return all
}

func (m mark) present() string {
	if !m.TrackingID {
		return valueOf("oldObject", m.In, m.Key) + " != ''"
	}
	// For a cluster-scoped object, Argo CD writes the application's namespace.
	return "[" + valueOf("oldObject", m.In, m.Key) + `].all(id, id.endsWith('/' + string(oldObject.metadata.name))
&& id.contains(':' + request.kind.group + '/' + request.kind.kind + ':'
+ ('namespace' in oldObject.metadata ? string(oldObject.metadata['namespace']) + '/' : '')))`
}

// unit is the name of the release, Kustomization or Application that an object says it is part of.
func (m mark) unit(object string) string {
	name := valueOf(object, m.In, m.Key)
	switch {
	case m.TrackingID:
		return name + ".split(':')[0]"
	case m.NamespaceKey != "":
		return fmt.Sprintf("(%[1]s == '' ? '' : %[2]s + '/' + %[1]s)", name, valueOf(object, m.In, m.NamespaceKey))
	}
	return name
}

// ToolMarks lists a record for each tool's mark on the old object. See the variable "signs".
func (tables) ToolMarks() string {
	var lists []string
	for _, m := range marks() {
		whole, prefixes := spellings(m.managers)
		lists = append(lists, fmt.Sprintf("(%s ? [dyn({\n'unit': dyn(%s), 'place': dyn(%s), 'key': dyn(%s), "+
			"'names': dyn(%s), 'prefixes': dyn(%s),\n'id': dyn(%s),\n'next': dyn(object == null ? '' : %s)})] : [])",
			m.present(), text("the "+m.Unit+" "), text("f:"+string(m.In)), text("f:"+m.Key), list(whole), list(prefixes),
			m.unit("oldObject"), m.unit("object")))
	}
	return strings.Join(lists, "\n+ ")
}

// keysIn lists the keys that say whose an object is.
func keysIn(place tools.Place) (keys []string) {
	if place == tools.Annotations {
		keys = append(keys, ownership.OwnerAnnotation)
	}
	for _, m := range marks() {
		if m.In == place {
			keys = append(keys, m.Key, m.NamespaceKey)
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" })
}

// Marked is true if the old object has any mark. Every write is asked this, so it has no loop.
func (tables) Marked() string {
	var conditions []string
	for _, place := range []tools.Place{tools.Annotations, tools.Labels} {
		var found []string
		for _, key := range keysIn(place) {
			if !slices.ContainsFunc(marks(), func(m mark) bool { return m.NamespaceKey == key }) {
				found = append(found, fmt.Sprintf("%s in oldObject.metadata.%s", text(key), place))
			}
		}
		conditions = append(conditions, fmt.Sprintf("has(oldObject.metadata.%s) && %s", place, anyOf(found)))
	}
	return anyOf(conditions)
}

// Signs is true if an entry owns any mark, or the annotation adopt-from.
func (tables) Signs(entry string) string {
	var conditions []string
	for _, place := range []tools.Place{tools.Annotations, tools.Labels} {
		var fields []string
		for _, key := range keysIn(place) {
			fields = append(fields, "f:"+key)
		}
		if place == tools.Annotations {
			fields = append(fields, "f:"+ownership.AdoptFromAnnotation)
		}
		conditions = append(conditions, fmt.Sprintf("%s.?fieldsV1[?'f:metadata'][?'f:%s'].orValue({}).exists(k, k in %s)",
			entry, place, list(fields)))
	}
	return anyOf(conditions)
}

// SameMarks is true if the request adds, changes and removes no mark.
func (tables) SameMarks() string {
	same := func(place tools.Place, more ...string) string {
		return fmt.Sprintf("(object.metadata.?%[1]s == oldObject.metadata.?%[1]s\n"+
			"|| %[2]s.all(k, object.metadata.?%[1]s[?k] == oldObject.metadata.?%[1]s[?k]))", place, list(append(keysIn(place), more...)))
	}
	return same(tools.Labels, ownership.SetLabel) + "\n&& " + same(tools.Annotations, ownership.UserAnnotation)
}

// MarkedForTool is true if the old object has a mark of the manager's tool.
func (tables) MarkedForTool(manager string) string {
	var conditions []string
	for _, m := range marks() {
		if len(m.managers) > 0 {
			conditions = append(conditions, matches(manager, m.managers)+"\n&& "+m.present())
		}
	}
	return anyOf(conditions)
}
