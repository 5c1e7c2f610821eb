package admission

import admissionv1 "k8s.io/api/admissionregistration/v1"

// The expressions in this file and in shortcuts.go are templates, filled in from [tables].
// Their comments are left out of the policy.
//
// What CEL can see decides their shape. The new object has the managedFields that the
// server has already merged, so a field that is taken or removed shows as a change of its
// owner's entry. The request has a manager's name only if the client sent one, never on a
// delete. It has no force flag and no clock.

// Some annotations only ask a controller to act now. The server writes the last one itself.
const editsMetadata = `object.metadata.?labels != oldObject.metadata.?labels
	|| object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences
	|| object.metadata.?annotations != oldObject.metadata.?annotations
	&& ![object.metadata.?annotations.orValue({})].all(a, [oldObject.metadata.?annotations.orValue({})].all(b,
	{{sameBut "a" "b" .Names.holdKey "reconcile.fluxcd.io/requestedAt" "reconcile.fluxcd.io/forceAt" "reconcile.fluxcd.io/resetAt" ` +
	`"argocd.argoproj.io/refresh" "argocd.argoproj.io/hydrate" "deprecated.daemonset.template.generation"}}))`

// Argo CD starts a sync by writing an Application's field "operation".
const sameContent = `{{sameBut "object" "oldObject" "metadata" "status"}}
	|| request.kind.group == 'argoproj.io' && {{sameBut "object" "oldObject" "metadata" "status" "operation"}}`

// onlyRestarts is true of the content after a restart, a pause or a resume. Its first test is the cheap one.
const onlyRestarts = `request.kind.group == 'apps' && (object.?spec.?paused != oldObject.?spec.?paused
	|| object.?spec.?template.?metadata.?annotations != oldObject.?spec.?template.?metadata.?annotations)
	&& {{sameButAt "object" "oldObject" "spec metadata status" "template paused" "metadata" "annotations" ` +
	`"kubectl.kubernetes.io/restartedAt openshift.openshift.io/restartedAt"}}`

// variables are computed only when they are used. Each comes after those that it uses.
var variables = []admissionv1.Variable{
	{Name: "boundNames", Expression: `{{.BoundNames}}`},
	{Name: "subjects", Expression: `{{.Subjects}}`},
	{Name: "user", Expression: `request.userInfo.username`},
	// People are told by their user, since they can choose any manager's name.
	{Name: "person", Expression: `!variables.user.startsWith('system:')`},
	{Name: "before", Expression: `oldObject.metadata.?managedFields.orValue([])`},
	{Name: "after", Expression: `object.metadata.?managedFields.orValue([])`},
	{Name: "entries", Expression: `variables.before.filter(e, !has(e.subresource))`},
	{Name: "written", Expression: `variables.after.filter(e, !(e in variables.before))`},

	// A name that comes from the user agent shows only as the entry that got a new time.
	{Name: "writer", Expression: `
		has(request.options.fieldManager) ? string(request.options.fieldManager)
		: object == null ? ''
		: [variables.written.filter(e, has(e.time) && !variables.before.exists(o, o.manager == e.manager
		&& o.operation == e.operation && o.?subresource == e.?subresource && o.?time == e.?time
		// In the same second the time stays, but only the writer's entry can get longer.
		&& size('%s'.format([o.?fieldsV1.orValue({})])) >= size('%s'.format([e.?fieldsV1.orValue({})]))))]
		.map(stamped, size(stamped) == 1 ? string(stamped[0].manager) : '')[0]`},
	{Name: "nextOwner", Expression: `object == null ? '' : {{.Annotation "object" "owner"}}`},
	// manager is the writer without the suffix of a rewrite, which cuts a very long name short.
	{Name: "manager", Expression: `
		!variables.writer.endsWith({{text .Names.rewrite}}) ? variables.writer
		: [variables.writer.substring(0, size(variables.writer) - {{len .Names.rewrite}})].map(name,
		size(bytes(variables.writer)) > 124 && variables.nextOwner.startsWith(name) ? variables.nextOwner : name)[0]`},
	// Anybody may make a dry run under a bound name, so that diff works. A plain create is the
	// exception: with it, --recreate checks that it will be able to replace what it deletes.
	{Name: "previews", Expression: `
		request.dryRun && (request.operation == 'UPDATE'
		|| request.operation == 'CREATE' && !variables.after.exists(e, e.operation == 'Update'))`},
	{Name: "misnamed", Expression: `
		{{.Bound "variables.manager"}}
		&& !{{.BoundToUser "variables.manager"}} && !variables.previews`},

	// signs has a record for each mark on the old object: where it is, the managers that it
	// names, and the owner or unit that it names now (id) and after the request (next).
	{Name: "signs", Expression: `
		[{{.Annotation "oldObject" "owner"}}].filter(owner, owner != '').map(owner, dyn({
		'unit': dyn(''), 'place': dyn('f:annotations'), 'key': dyn('f:' + {{text .Names.ownerKey}}),
		'names': dyn([owner, owner + {{text .Names.rewrite}}]), 'prefixes': dyn([]), 'id': dyn(owner), 'next': dyn(variables.nextOwner)}))
		+ {{.ToolMarks}}`},
	// backed are the signs that count, each with the entries of its owners: the managers that
	// it names, and those that wrote it. Controllers and kubectl copy marks from other objects.
	{Name: "backed", Expression: `
		variables.signs.map(s, dyn({'sign': dyn(s),
		'named': dyn(variables.entries.filter(e, e.manager in s.names || s.prefixes.exists(p, e.manager.startsWith(p)))),
		'signed': dyn(variables.entries.filter(e, e.?fieldsV1[?'f:metadata'][?s.place][?s.key].hasValue()))}))
		.map(m, dyn({'sign': m.sign, 'named': m.named, 'signed': m.signed, 'owners': dyn(m.named + m.signed.filter(e, !(e in m.named)
		&& (e.operation == 'Apply' || e.manager == {{text .Names.clientSide}} || !e.manager.startsWith('kubectl')
		&& !{{.Kind "e.manager" .Kinds.person .Kinds.controller}})))}))
		.filter(m, size(m.named) > 0 || (size(m.owners) > 0 || size(m.signed) == 0)
		&& !oldObject.metadata.?ownerReferences.orValue([]).exists(r, r.?controller.orValue(false)))`},
	{Name: "adoptedFrom", Expression: `{{.Annotation "oldObject" "adopt-from"}}`},
	// A move to another tool leaves the old mark behind. That mark no longer counts while the owner
	// of another mark names it in adopt-from. So the annotation never leaves an object with no owner.
	{Name: "former", Expression: `
		variables.adoptedFrom == '' ? [] : variables.backed.filter(m, m.sign.id == variables.adoptedFrom
		&& !m.owners.exists(e, {{.Owns "e" "adopt-from"}})
		&& variables.backed.exists(heir, heir.owners.exists(e, {{.Owns "e" "adopt-from"}})))`},
	{Name: "marks", Expression: `
		size(variables.former) == 0 ? variables.backed : variables.backed.filter(m, !variables.former.exists(f, f.sign.key == m.sign.key))`},
	// The owner annotation outranks all other marks. Two tools that have both marked an object both own it.
	{Name: "claims", Expression: `
		size(variables.marks) > 1 && variables.marks[0].sign.unit == '' ? [variables.marks[0]] : variables.marks`},
	{Name: "owners", Expression: `
		size(variables.claims) == 1 ? dyn(variables.claims[0].owners)
		: dyn(variables.entries.filter(e, variables.claims.exists(m, e in m.owners)))`},
	{Name: "ownerNames", Expression: `
		size(variables.owners) > 0 ? dyn(variables.owners.map(e, e.manager)) : dyn(variables.claims[0].sign.names)`},
	{Name: "bound", Expression: `{{if .Bindings}}variables.ownerNames.exists(name, {{.Bound "name"}}){{else}}false{{end}}`},
	{Name: "ownersUser", Expression: `!variables.bound || variables.ownerNames.exists(name, {{.BoundToUser "name"}})`},
	{Name: "isOwner", Expression: `
		(variables.claims.exists(m, variables.manager in m.sign.names || m.sign.prefixes.exists(p, variables.manager.startsWith(p)))
		|| variables.owners.exists(e, e.manager == variables.manager || {{.SameTool "e.manager" "variables.manager"}}))
		&& (variables.ownersUser || variables.previews || {{.BoundToUser "variables.manager"}})`},

	// What the request does.
	{Name: "sameMarks", Expression: `{{.SameMarks}}`},
	{Name: "nextAdoptedFrom", Expression: `{{.Annotation "object" "adopt-from"}}`},
	// adoptsFrom is the annotation if the writer's own manifest has it. One that others left is no consent.
	{Name: "adoptsFrom", Expression: `
		variables.nextAdoptedFrom != '' && (variables.nextAdoptedFrom != variables.adoptedFrom
		|| variables.after.exists(e, e.manager == variables.writer && e.operation == 'Apply' && {{.Owns "e" "adopt-from"}})
		&& !variables.written.exists(e, e.manager == variables.writer && e.operation == 'Update'))
		? variables.nextAdoptedFrom : ''`},
	{Name: "joinsMove", Expression: `
		variables.nextAdoptedFrom != '' && variables.written.exists(e, {{.Owns "e" "adopt-from"}}
		&& !variables.before.exists(o, o.manager == e.manager && {{.Owns "o" "adopt-from"}}))`},
	{Name: "isFormerOwner", Expression: `
		variables.former.exists(m, variables.manager in m.sign.names || m.sign.prefixes.exists(p, variables.manager.startsWith(p))
		|| m.owners.exists(e, e.manager == variables.manager))`},
	{Name: "moves", Expression: `variables.marks.map(m, m.sign).filter(s, s.next != '' && s.next != s.id)`},
	// Any manifest may carry the owner annotation, but only fieldwarden also writes the digest.
	// It does so only after its own guard has found the object to be its own, or got consent.
	// That guard does not know of a move to another tool.
	{Name: "byFieldwarden", Expression: `
		variables.nextOwner != '' && variables.nextOwner == variables.manager
		&& !variables.former.exists(m, m.sign.unit == '' && m.sign.id == variables.manager)
		&& variables.after.exists(e, e.manager in [variables.writer, variables.manager] && {{.Owns "e" "applied"}})`},
	{Name: "editsMetadata", Expression: editsMetadata},
	{Name: "edits", Expression: `variables.editsMetadata || !(` + sameContent + `)`},
	{Name: "restarts", Expression: onlyRestarts + ` && !variables.editsMetadata`},
	{Name: "injectsCA", Expression: `
		!variables.editsMetadata && (request.kind.group == 'admissionregistration.k8s.io' && has(object.webhooks) && has(oldObject.webhooks)
		? object.webhooks != oldObject.webhooks && {{sameButAt "object" "oldObject" "webhooks metadata" "*" "clientConfig" "caBundle"}}
		: request.kind.group == 'apiextensions.k8s.io'
		? object.spec != oldObject.spec
		&& {{sameButAt "object" "oldObject" "spec metadata status" "conversion" "webhook" "clientConfig" "caBundle"}}
		: request.kind.group == 'apiregistration.k8s.io' && object.spec != oldObject.spec
		&& {{sameButAt "object" "oldObject" "spec metadata status" "caBundle insecureSkipTLSVerify"}})`},
	{Name: "keepsFields", Expression: `
		variables.owners.all(o, o in variables.after || variables.written.exists(e, e.manager == o.manager && e.operation == o.operation
		&& !has(e.subresource) && (e.apiVersion == o.apiVersion || !variables.edits)
		&& [e.fieldsV1].all(whole, [o.fieldsV1].all(part, {{includes "whole" "part"}}))))`},
	// When a CRD makes a map atomic, or drops the version that an entry names, the server rewrites
	// or drops that entry on the next write, whoever makes it. No value of the owner's changes then.
	{Name: "schemaChanged", Expression: `
		!(request.kind.group in {{.BuiltInGroups}}) && !(variables.bound && variables.person)
		&& variables.owners.all(o, o in variables.after || [variables.after.filter(e, e.manager == o.manager && e.operation == o.operation
		&& e.apiVersion == o.apiVersion && !has(e.subresource))].all(same,
		(size(same) == 0 ? o.apiVersion != object.apiVersion : same[0].?time == o.?time)
		&& [size(same) == 0 ? optional.none() : optional.of(dyn(same[0].fieldsV1))].all(kept, {{sameValues "o.fieldsV1" "kept"}})))`},
	{Name: "takes", Expression: `!variables.owners.all(o, o in variables.after) && !variables.schemaChanged`},
	{Name: "byHand", Expression: `
		variables.person || variables.manager.startsWith('kubectl') || {{.Kind "variables.manager" .Kinds.person .Kinds.tool}}`},
	// A controller may apply labels and annotations, and change or give up what it has applied before.
	{Name: "appliesInto", Expression: `
		variables.written.exists(e, e.manager == variables.manager && e.operation == 'Apply' && !has(e.subresource)
		&& (variables.byHand || e.fieldsV1.exists(k, !(k in ['f:metadata', 'f:status'])))
		&& !variables.entries.exists(o, o.manager == e.manager && o.operation == 'Apply'
		&& [o.fieldsV1].all(whole, [e.fieldsV1].all(part, {{includes "whole" "part"}}))))`},
	// Whoever comes to own a mark, or writes under a name that it names, would be an owner from then on.
	{Name: "joinsOwners", Expression: `
		variables.written.exists(e, !has(e.subresource) && !variables.owners.exists(o, o.manager == e.manager)
		&& variables.claims.exists(m, e.manager in m.sign.names || e.?fieldsV1[?'f:metadata'][?m.sign.place][?m.sign.key].hasValue()
		&& !m.signed.exists(o, o.manager == e.manager)))`},

	{Name: "command", Expression: `variables.writer in {{.Commands}}`},
	{Name: "shares", Expression: `variables.manager.endsWith({{text .Names.shared}})`},
	{Name: "deliberate", Expression: `
		variables.command || variables.byFieldwarden
		|| (!variables.sameMarks || variables.isFormerOwner) && variables.claims.exists(m, m.sign.id == variables.adoptsFrom)`},
	// A message may not ask the authorizer, so "refusal" does not use this. The validation does.
	{Name: "overrides", Expression: `
		request.operation == 'UPDATE' && !variables.misnamed && variables.bound && variables.deliberate
		&& authorizer.group('fieldwarden.io').resource('managers').name(string(variables.ownerNames[0])).check('override').allowed()`},
	{Name: "consents", Expression: `
		variables.deliberate
		&& (variables.ownersUser || variables.user == {{text .Names.controller}} && variables.writer == {{text .Names.revert}})
		// These dry runs ask the server about defaults and API versions. No real write has their form.
		|| request.dryRun && (variables.writer != variables.manager && variables.nextOwner != variables.manager && !variables.shares
		|| variables.writer == {{text .Names.transfer}} && variables.after.all(e, e.manager == variables.writer))`},
	// harmless requests pass even if they take a field from the owner.
	{Name: "harmless", Expression: `
		{{matches "variables.manager" .Trust}}
		|| variables.injectsCA && !(variables.bound && variables.person)
		|| !variables.bound && (variables.restarts || {{.Kind "variables.manager" .Kinds.controller}}
		|| !variables.edits && (object.?status != oldObject.?status || object.metadata.?finalizers != oldObject.metadata.?finalizers))`},

	// offence is what another manager's update does wrong, or the empty string.
	{Name: "offence", Expression: `
		variables.consents ? ''
		: !variables.sameMarks || variables.nextAdoptedFrom != variables.adoptedFrom || variables.joinsMove
		? 'change or remove the labels and annotations that say so'
		: variables.command ? (variables.keepsFields && !variables.joinsOwners
		&& !(variables.writer == {{text .Names.transfer}} && variables.edits)
		? '' : 'change or remove its fields')
		: variables.writer != {{text .Names.hold}} && {{.Annotation "object" "hold"}} != {{.Annotation "oldObject" "hold"}} ? 'change its holds'
		: variables.harmless ? ''
		: variables.takes && !(variables.shares && variables.keepsFields) ? 'change or remove its fields'
		: variables.appliesInto && !variables.shares || variables.joinsOwners ? 'apply into it'
		: (variables.byHand && !variables.shares && !variables.restarts || variables.writer == {{text .Names.hold}})
		&& variables.edits ? 'edit it'
		: ''`},

	{Name: "who", Expression: `
		'the user ' + strings.quote(variables.user) + (variables.writer == '' ? '' : ', writing as ' + strings.quote(variables.writer) + ',')`},
	{Name: "whose", Expression: `
		'it belongs to ' + string(variables.claims[0].sign.unit) + strings.quote(string(variables.claims[0].sign.id))
		+ (size(variables.owners) == 0 || variables.claims[0].sign.id in variables.ownerNames
		? '' : ' (manager ' + strings.quote(string(variables.ownerNames[0])) + ')')
		+ (variables.ownersUser ? '' : ', which is bound to other users')`},
	{Name: "unlock", Expression: `'In an emergency, run: fieldwarden protect unlock --for 10m --reason TEXT'`},
	// refusal is the message, or the empty string for a request that passes.
	{Name: "refusal", Expression: `
		request.operation == 'CREATE' && variables.writer == {{text .Names.probe}} ? {{text (print .Names.answer .Revision)}}
		: variables.misnamed ? 'the manager ' + strings.quote(variables.manager) + ' is bound to other users, so the user '
		+ strings.quote(variables.user) + ' may not write under that name. Use another field manager, '
		+ 'or have the user added with fieldwarden protect on --bind. ' + variables.unlock
		: request.operation == 'CREATE' || size(variables.claims) == 0 || has(oldObject.metadata.deletionTimestamp) ? ''
		: request.operation == 'DELETE' ? (variables.ownersUser ? '' : variables.whose + ', so ' + variables.who
		+ ' may not delete it, even in a dry run. Delete it through its owner. ' + variables.unlock)
		: variables.isOwner ? (size(variables.moves) == 0 || variables.byFieldwarden
		|| variables.moves.exists(s, s.id == variables.adoptsFrom) ? ''
		: 'it belongs to ' + string(variables.moves[0].unit) + strings.quote(string(variables.moves[0].id)) + ', so ' + variables.who
		+ ' may not take it for ' + strings.quote(string(variables.moves[0].next)) + '. To move it, give its new manifest the annotation '
		+ {{text .Names.adoptKey}} + ': ' + strings.quote(string(variables.moves[0].id)))
		: variables.offence == '' ? ''
		: variables.whose + ', so ' + variables.who + ' may not ' + variables.offence + '. Make the change through its owner. '
		+ (variables.byHand || variables.isFormerOwner || variables.manager == '' || variables.manager.startsWith('fieldwarden-')
		|| !(variables.offence in ['change or remove its fields', 'apply into it'])
		? '' : 'To allow this manager, add it to fieldwarden protect on with --trust. ')
		+ 'To move it to another tool, give its new manifest the annotation ' + {{text .Names.adoptKey}} + ': '
		+ strings.quote(string(variables.claims[0].sign.id)) + (variables.isFormerOwner ? '' : ', or use fieldwarden apply --adopt')
		+ (variables.ownersUser ? '. '
		: '. Those, restore and transfer need the verb override on managers.fieldwarden.io. ') + variables.unlock`},
}
