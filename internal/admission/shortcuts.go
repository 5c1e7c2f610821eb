package admission

// needsJudging is the policy's match condition. It lets the common allowed requests pass at
// once. The server converts both objects one time for it, but four times for a request that
// it goes on to judge, and then runs the rules twice: for the answer and for the message.
//
// A match condition cannot use variables, so each shortcut is a simpler and stricter form of
// some rules in rules.go. Whatever one lets pass must also pass the variable "refusal".
// TestShortcutsChangeNoAnswer checks that.
const needsJudging = `
	{{if .Bindings}}[{{.BoundNames}}].all(boundNames,
	[{{.Subjects}}].all(subjects,
	{{end}}[string(request.options.?fieldManager.orValue(''))].all(manager,
	manager == {{text .Names.probe}} && request.dryRun && request.operation == 'CREATE'
	{{if .Bindings}}|| {{.Bound "manager"}} && !{{.BoundToUser "manager"}} && !(` + byControlPlane + `){{end}}
	|| oldObject != null && {{.Marked}}
	&& !has(oldObject.metadata.deletionTimestamp)
	&& !(` + byControlPlane + `)
	&& !(object != null && ` + onlyStatus + `)
	{{if not .NoShortcuts}}&& ![oldObject.metadata.?managedFields.orValue([])].all(before, [{{.Annotation "oldObject" "owner"}}].all(owner,
	object == null ? {{.FreeOfOthersBindings}}
	: ` + adoption + `
	|| {{.SameMarks}}
	&& (` + byOwner + `
	|| ` + byCommand + `
	|| ` + byBystander + `))){{end}}){{if .Bindings}})){{end}}`

// The garbage collector and the namespace, token and aggregation controllers all write to
// what others own. The credentials of "protect unlock" are in kube-system too.
const byControlPlane = `request.userInfo.username in ['system:kube-controller-manager', 'system:kube-scheduler', 'system:apiserver',
	'system:cloud-controller-manager']
	|| request.userInfo.?groups.orValue([]).exists(g, g == 'system:serviceaccounts:kube-system' || g == 'system:nodes')`

const onlyStatus = `request.?subResource.orValue('') != '' && object.metadata.?annotations == oldObject.metadata.?annotations
	&& object.metadata.?labels == oldObject.metadata.?labels`

// adoption is fieldwarden's write to an object that is its own afterwards.
const adoption = `[{{.Annotation "object" "owner"}}].all(heir, heir != '' && (manager == heir || manager == heir + {{text .Names.rewrite}})
	&& !heir.endsWith({{text .Names.rewrite}}) && (heir != owner || {{.Annotation "oldObject" "adopt-from"}} == '')
	&& object.metadata.?managedFields.orValue([]).exists(e, (e.manager == manager || e.manager == heir) && {{.Owns "e" "applied"}})
	{{if .Bindings}}&& (!{{.Bound "heir"}} || {{.BoundToUser "heir"}}){{end}})
	&& {{.FreeOfOthersBindings}}`

const byOwner = `before.exists(e, e.manager == manager && !has(e.subresource)
	&& ({{.Annotation "oldObject" "adopt-from"}} == '' || {{.Owns "e" "adopt-from"}})
	&& (owner == '' ? {{.MarkedForTool "manager"}}
	: manager == owner || e.operation == 'Apply' && {{.Owns "e" "owner"}} && !has(oldObject.metadata.ownerReferences)))
	{{if .Bindings}}&& ({{.BoundToUser "manager"}} || {{.FreeOfOthersBindings}}){{end}}`

const byCommand = `manager in {{.Commands}}
	&& (manager == {{text .Names.revert}} && request.userInfo.username == {{text .Names.controller}} || {{.FreeOfOthersBindings}})`

// byBystander is a write that changes only the entries of managers that cannot be owners: a
// share, a controller's own fields, a hold, a request to reconcile, a restart, or a revert of
// fields that somebody added.
const byBystander = `{{.Annotation "object" "adopt-from"}} == {{.Annotation "oldObject" "adopt-from"}}
	&& (manager == {{text .Names.hold}} || {{.Annotation "object" "hold"}} == {{.Annotation "oldObject" "hold"}})
	&& [object.metadata.?managedFields.orValue([])].all(after,
	[after.filter(e, !(e in before)) + before.filter(e, !(e in after))].all(changed,
	changed.all(e, !{{.Signs "e"}})
	&& [changed.map(e, string(e.manager)).filter(name, name != manager) + [manager]].all(names,
	names.all(name, (name == '' || name != owner) && !name.endsWith({{text .Names.rewrite}})
	&& (!(name in {{.Commands}}) || manager == {{text .Names.revert}})
	&& !{{.Kind "name" .Kinds.tool}}{{if .Bindings}} && (name == manager || !{{.Bound "name"}}){{end}})
	&& (manager.endsWith({{text .Names.shared}}) || manager == {{text .Names.revert}}
	|| request.userInfo.username.startsWith('system:')
	&& changed.all(e, e.operation == 'Update' || size(e.fieldsV1) == 1 && 'f:metadata' in e.fieldsV1)
	&& names.all(name, name != {{text .Names.hold}} && !name.startsWith('kubectl') && !{{.Kind "name" .Kinds.person}})
	|| changed.all(e, e.operation == 'Update') && !(` + editsMetadata + `)
	&& (!({{text .Names.hold}} in names) && ` + onlyRestarts + `
	|| ` + sameContent + `)))))`
