package admission

import (
	"encoding/hex"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tools"
)

// An unlock is a Secret that records it, and a token that is valid while that Secret exists.
// RBAC cannot limit a create by the object's name or content, so a second policy does.

// The accounts that an unlock gives tokens of.
const (
	// UnlockNamespace is kube-system, because whoever can get any token there controls the
	// cluster already. Anywhere else the accounts would be a new way in.
	UnlockNamespace = metav1.NamespaceSystem
	// UnlockAccount has only the rights that an administrator gives it.
	UnlockAccount = "fieldwarden-unlocked"
	// AdminUnlockAccount may change any object.
	AdminUnlockAccount = "fieldwarden-unlocked-admin"
	// UnlockVerb, on managers.fieldwarden.io, tells the policy that a user has the Role for unlocking.
	UnlockVerb = "unlock"
	// LongestUnlock is the longest time that a record may cover.
	LongestUnlock = 24 * time.Hour
)

// The parts of a record.
const (
	// RecordLabel has the version of the record's format.
	RecordLabel = "fieldwarden.io/unlock"
	// RecordUser and RecordReason are annotations.
	RecordUser   = "fieldwarden.io/unlocked-by"
	RecordReason = "fieldwarden.io/unlock-reason"

	recordPrefix = "fieldwarden-unlock-"
	// maxUserDigits keeps a record's name within the limit for names.
	maxUserDigits = 200
)

// RecordName names the record of an unlock. A request for a token shows the policy only this
// name, so it holds the end, in Unix time, and the user, in hexadecimal.
func RecordName(until time.Time, user, unique string) string {
	digits := hex.EncodeToString([]byte(user))
	return fmt.Sprintf("%s%d-%s-%s", recordPrefix, until.Unix(), digits[max(0, len(digits)-maxUserDigits):], unique)
}

// RecordEnd returns the time in a record's name, or the zero time.
func RecordEnd(name string) time.Time {
	var seconds int64
	if _, err := fmt.Sscanf(name, recordPrefix+"%d-", &seconds); err != nil {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}

// Record has the names that the unlock policy mentions.
func (tables) Record() map[string]string {
	const accounts = "system:serviceaccount:" + UnlockNamespace + ":"
	return map[string]string{
		"label": text(RecordLabel), "user": text(RecordUser), "reason": text(RecordReason), "prefix": text(recordPrefix),
		"verb": text(UnlockVerb), "accounts": list([]string{accounts + UnlockAccount, accounts + AdminUnlockAccount}),
		"digits": fmt.Sprint(maxUserDigits), "longest": fmt.Sprint(int(LongestUnlock.Seconds())),
		"markLabels": list(append(keysIn(tools.Labels), ownership.SetLabel)), "markAnnotations": list(keysIn(tools.Annotations)),
	}
}

// concernsUnlock is true of a request for a token, a write to a record, and the create of any
// other Secret by a user who may do that only through the Role.
const concernsUnlock = `
	request.resource.resource == 'serviceaccounts'
	|| [object, oldObject].exists(o, o != null && (o.metadata.name.startsWith({{.Record.prefix}})
	|| o.metadata.?labels[?{{.Record.label}}].hasValue()))
	|| request.operation == 'CREATE'
	&& authorizer.group('fieldwarden.io').resource('managers').namespace(request.namespace).check({{.Record.verb}}).allowed()
	&& !authorizer.group('').resource('secrets').namespace(request.namespace).check('update').allowed()`

var unlockVariables = []admissionv1.Variable{
	{Name: "forToken", Expression: `request.resource.resource == 'serviceaccounts'`},
	{Name: "name", Expression: `
		string(!variables.forToken ? object.metadata.name
		: object.spec.?boundObjectRef.?kind.orValue('') == 'Secret' ? object.spec.boundObjectRef.?name.orValue('') : '')`},
	{Name: "isUsers", Expression: `
		['%x'.format([request.userInfo.username])].all(digits, variables.name.matches('^' + {{.Record.prefix}} + '[0-9]{1,11}-'
		+ (size(digits) > {{.Record.digits}} ? digits.substring(size(digits) - {{.Record.digits}}) : digits) + '-[a-z0-9]+$'))`},
	// The only clock is the time that the server has just put on the object. The minute is for the way between two requests.
	{Name: "secondsLeft", Expression: `
		int(variables.name.split('-')[2])
		- int(timestamp(variables.forToken ? object.metadata.managedFields[0].time : object.metadata.creationTimestamp))`},
	// An owner reference or a tool's mark would have somebody else delete the record.
	{Name: "isPlain", Expression: `
		object.type == 'Opaque' && !has(object.data) && !has(object.metadata.ownerReferences) && !has(object.metadata.finalizers)
		&& !object.metadata.?labels.orValue({}).exists(k, k in {{.Record.markLabels}})
		&& !object.metadata.?annotations.orValue({}).exists(k, k in {{.Record.markAnnotations}})`},
}

var unlockValidations = []admissionv1.Validation{
	{
		// A server that put no time on the request must still let a person unlock.
		Expression: `
			!variables.forToken || variables.isUsers
			&& (!has(object.metadata.managedFields) || object.spec.expirationSeconds <= variables.secondsLeft + 60)`,
		Message: "a token of this account needs your own record of the unlock, which must last as long: run fieldwarden protect unlock",
	},
	{
		Expression: `
			variables.forToken || request.operation != 'CREATE'
			|| variables.isUsers && variables.secondsLeft <= {{.Record.longest}} + 60 && variables.isPlain
			&& object.metadata.?labels[?{{.Record.label}}].hasValue()
			&& object.metadata.?annotations[?{{.Record.user}}].orValue('') == request.userInfo.username
			&& object.metadata.?annotations[?{{.Record.reason}}].orValue('').trim() != ''`,
		Message: "this Secret must be a true record of your own unlock: run fieldwarden protect unlock",
	},
	{
		Expression: `
			request.operation != 'UPDATE' || variables.isPlain
			&& object.metadata.?labels[?{{.Record.label}}] == oldObject.metadata.?labels[?{{.Record.label}}]
			&& [{{.Record.user}}, {{.Record.reason}}].all(k, object.metadata.?annotations[?k] == oldObject.metadata.?annotations[?k])`,
		Message: "the record of an unlock cannot be changed",
	},
	{
		Expression: `request.operation != 'DELETE' || !(request.userInfo.username in {{.Record.accounts}})`,
		Message:    "the credentials of an unlock may not delete the record of one",
	},
}

// UnlockPolicy returns the spec of the policy that guards the records of unlocks. Its binding
// must limit it to [UnlockNamespace].
func UnlockPolicy() admissionv1.ValidatingAdmissionPolicySpec {
	render := renderer(tables{})
	tokens := rule([]admissionv1.OperationType{admissionv1.Create}, admissionv1.NamespacedScope, "", "serviceaccounts/token")
	tokens.ResourceNames = []string{UnlockAccount, AdminUnlockAccount}
	writes := []admissionv1.OperationType{admissionv1.Create, admissionv1.Update, admissionv1.Delete}
	spec := admissionv1.ValidatingAdmissionPolicySpec{
		FailurePolicy: new(admissionv1.Fail),
		MatchConstraints: &admissionv1.MatchResources{
			MatchPolicy: new(admissionv1.Equivalent), NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{},
			ResourceRules: []admissionv1.NamedRuleWithOperations{tokens, rule(writes, admissionv1.NamespacedScope, "", "secrets")},
		},
		MatchConditions: []admissionv1.MatchCondition{{Name: "concerns-unlock", Expression: render(concernsUnlock)}},
		Variables:       renderAll(unlockVariables, render),
	}
	for _, validation := range unlockValidations {
		spec.Validations = append(spec.Validations, admissionv1.Validation{
			Expression: render(validation.Expression), Message: validation.Message, Reason: new(metav1.StatusReasonForbidden),
		})
	}
	return spec
}
