// Package apierr recognises the API server's errors that have no type or code of
// their own, and can be told apart only by their English text. All such text is
// in this file, so that a change of wording is fixed in one place. It is pure.
package apierr

import (
	"errors"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
)

// A Message is one thing that the server says.
type Message int

// The messages.
const (
	// MergeFailed comes from the merge code. See [IsMergeError].
	MergeFailed Message = iota
	// Denied comes from a webhook or an admission policy. See [IsDenial].
	Denied
	// WebhookUnreachable says that an admission webhook gave no answer.
	WebhookUnreachable
	// ConversionFailed says that a CRD's conversion webhook failed.
	ConversionFailed
	// TooLarge is etcd's refusal of an object.
	TooLarge
	// CannotCreate says that the user lacks the verb create.
	CannotCreate
	// ForbiddenWithoutReason is how an older server says that about an apply.
	ForbiddenWithoutReason
	// AlreadyAllocated says that a Service's address or port is taken.
	AlreadyAllocated
	// Taken is how admission commonly says that another object has a value which must be unique.
	Taken
	// LacksRights says that the user may not do this, or may not grant these rights.
	LacksRights
	// NoParameters says that an admission policy's parameter object is missing.
	NoParameters
	// Immutable says that a field cannot change.
	Immutable
	// InvalidValue starts a cause that quotes the value.
	InvalidValue
	// RulesNotChecked is a cause that only follows from the other causes.
	RulesNotChecked
	// DuplicateKey says that two items of a list have one key.
	DuplicateKey
	// UnknownField says that the schema lacks a field.
	UnknownField
	// SetOfObjects says that a CRD declares a list of objects to be a set.
	SetOfObjects
	// MissingKey says that an item of a list lacks its key.
	MissingKey

	messageCount
)

var patterns = [messageCount]*regexp.Regexp{
	MergeFailed: regexp.MustCompile(
		`^(errors:\n  )?(failed to (create typed|convert|prune|merge|compare|create manager|get field set)|request to convert|\.)`),
	Denied: regexp.MustCompile(
		`^admission webhook "|ValidatingAdmissionPolicy '|(^|is forbidden: )policy ('[^']*' with binding '[^']*'|"[^"]*") denied request`),
	WebhookUnreachable:     regexp.MustCompile(`failed calling webhook`),
	ConversionFailed:       regexp.MustCompile(`conversion webhook`),
	TooLarge:               regexp.MustCompile(`request is too large|trying to send message larger than max`),
	CannotCreate:           regexp.MustCompile(`cannot create resource`),
	ForbiddenWithoutReason: regexp.MustCompile(` is forbidden: $`),
	AlreadyAllocated:       regexp.MustCompile(`already allocated`),
	Immutable: regexp.MustCompile(`(?i)immutable|(may|can|must) ?not (be )?(change|modif|update)|updates? to .*forbidden|` +
		`cannot be (set once created|cleared once set)`),
	Taken: regexp.MustCompile(`(?i)already (defined|exists|in use|used|taken|claimed|marked|has|uses|owned)|in use by|duplicate [^e]|` +
		`unique|conflicts with|another \w+ (has|holds|uses|owns|claims)|(by|in) another|only one`),
	LacksRights:     regexp.MustCompile(`User ".*" cannot \w+ resource|is attempting to grant RBAC permissions`),
	NoParameters:    regexp.MustCompile(`no params found for policy binding`),
	InvalidValue:    regexp.MustCompile(`^Invalid value`),
	RulesNotChecked: regexp.MustCompile(`some validation rules were not checked`),
	DuplicateKey:    regexp.MustCompile(`duplicate entries for key`),
	UnknownField:    regexp.MustCompile(`field not declared in schema`),
	SetOfObjects:    regexp.MustCompile(`associative list without keys has an element that's a map type`),
	MissingKey:      regexp.MustCompile(`omits (key field|all key fields)`),
}

// In reports whether the text of an error or of a cause holds the message.
func (m Message) In(text string) bool { return patterns[m].MatchString(text) }

// IsMergeError reports whether err is a 500 from the server's merge code, which
// is how it rejects a repeated list key or an unknown field. Sending the same
// request again gives the same answer.
func IsMergeError(err error) bool {
	const internalServerError = 500
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Code == internalServerError && MergeFailed.In(status.ErrStatus.Message)
}

// IsDenial reports whether admission said no. A webhook may give any code.
func IsDenial(err error) bool {
	const tooManyRequests = 429
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Code != tooManyRequests && Denied.In(status.ErrStatus.Message)
}

var (
	mergePreamble = regexp.MustCompile(`^(errors:\n)?(failed to create typed patch object \([^)]*\): (errors:\n)?)?`)
	goValue       = regexp.MustCompile(`(?m)got &(\{|value\.).*$`)
)

// TrimMergeError returns a message of the merge code without its preamble, and
// without the Go values that it prints, which may be a Secret's.
func TrimMergeError(text string) string {
	text = goValue.ReplaceAllString(mergePreamble.ReplaceAllString(text, ""), "got something else")
	return strings.TrimSpace(strings.ReplaceAll(text, "\n  ", "\n"))
}

var exceededQuota = regexp.MustCompile(`exceeded quota: \S+, requested: (\S+), used: (\S+), limited: (\S+)$`)

// QuotaExcess returns by how much a request exceeds each resource of a ResourceQuota, or nil for any other error.
func QuotaExcess(err error) map[string]resource.Quantity {
	if !apierrors.IsForbidden(err) {
		return nil
	}
	lists := exceededQuota.FindStringSubmatch(err.Error())
	if lists == nil {
		return nil
	}
	const limited = 2
	excess := map[string]resource.Quantity{}
	for i, list := range lists[1:] {
		for pair := range strings.SplitSeq(list, ",") {
			name, text, _ := strings.Cut(pair, "=")
			amount, err := resource.ParseQuantity(text)
			if err != nil {
				return nil
			}
			if i == limited {
				amount.Neg()
			}
			amount.Add(excess[name])
			excess[name] = amount
		}
	}
	return excess
}
