package protect

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fieldwarden/fieldwarden/internal/admission"
	"github.com/fieldwarden/fieldwarden/internal/tools"
)

// A Mode says what happens to a request that the policy objects to.
type Mode string

// The modes. Each also notes the request in the server's audit log.
const (
	// Audit lets the request through, and tells the client nothing.
	Audit Mode = "audit"
	// Warn lets it through, and sends the client a warning.
	Warn Mode = "warn"
	// Deny refuses it.
	Deny Mode = "deny"
)

// Settings configure the policy. Only Mode is required.
type Settings struct {
	Mode Mode `json:"mode"`
	// Bindings tie managers' names to users, so that nobody else can write under them.
	Bindings []Binding `json:"bindings,omitempty"`
	// Trust names managers that may change any field of a protected object, apart from its marks.
	Trust []string `json:"trust,omitempty"`
	// Namespaces, if any, are the only ones that are protected.
	Namespaces []string `json:"namespaces,omitempty"`
}

// A Binding lets only some users and groups write under a manager's name, and delete its objects.
type Binding struct {
	// Manager is a whole name, or a prefix that ends in a star.
	Manager string   `json:"manager"`
	Users   []string `json:"users,omitempty"`
	Groups  []string `json:"groups,omitempty"`
}

// ParseBinding reads MANAGER=USER or MANAGER=group:GROUP.
func ParseBinding(text string) (Binding, error) {
	manager, subject, _ := strings.Cut(text, "=")
	group, isGroup := strings.CutPrefix(subject, "group:")
	switch {
	case manager == "" || group == "":
		return Binding{}, fmt.Errorf("%q is not MANAGER=USER or MANAGER=group:GROUP", text)
	case isGroup:
		return Binding{Manager: manager, Groups: []string{group}}, nil
	}
	return Binding{Manager: manager, Users: []string{subject}}, nil
}

// Pairs returns the binding as [ParseBinding] reads it, with one text for each user and group.
func (b Binding) Pairs() (pairs []string) {
	for _, user := range b.Users {
		pairs = append(pairs, b.Manager+"="+user)
	}
	for _, group := range b.Groups {
		pairs = append(pairs, b.Manager+"=group:"+group)
	}
	return pairs
}

// maxNames keeps the policy within the server's limit on the size of an expression, if the names have a usual length.
const maxNames = 200

func (s Settings) validate() error {
	var errs []error
	if !slices.Contains([]Mode{Audit, Warn, Deny}, s.Mode) {
		errs = append(errs, fmt.Errorf("the mode is %q, but must be warn, audit or deny", s.Mode))
	}
	names := len(s.Trust)
	for _, binding := range s.Bindings {
		errs = append(errs, binding.validate())
		names += len(binding.Users) + len(binding.Groups)
	}
	if names > maxNames {
		errs = append(errs, fmt.Errorf("%d names are bound or trusted, and the limit is %d: bind groups in place of users", names, maxNames))
	}
	for _, manager := range s.Trust {
		errs = append(errs, checkManager(manager))
	}
	for _, namespace := range s.Namespaces {
		if problems := validation.IsDNS1123Label(namespace); problems != nil {
			errs = append(errs, fmt.Errorf("%q is not the name of a namespace: %s", namespace, problems[0]))
		}
	}
	return errors.Join(errs...)
}

func (b Binding) validate() error {
	if err := checkManager(b.Manager); err != nil {
		return err
	}
	if tools.Matches(b.Manager, Manager) || tools.Matches(b.Manager, admission.ProbeManager) {
		return fmt.Errorf("%q cannot be bound: protect itself writes under that name, and must work for every administrator", b.Manager)
	}
	if len(b.Users)+len(b.Groups) == 0 {
		return fmt.Errorf("the manager %q is bound to nobody: name a user or a group", b.Manager)
	}
	for _, name := range slices.Concat(b.Users, b.Groups) {
		if !isName(name) {
			return fmt.Errorf("the manager %q is bound to %q, which is not printable text with no space at either end", b.Manager, name)
		}
	}
	return nil
}

func checkManager(name string) error {
	switch {
	case !isName(name) || len(name) > metavalidation.FieldManagerMaxLength:
		return fmt.Errorf("the manager %q is not 1 to %d bytes of printable text with no space at either end",
			name, metavalidation.FieldManagerMaxLength)
	case name == "*":
		return errors.New(`"*" would match every manager: name one, or a prefix such as "pulumi-*"`)
	}
	return nil
}

func isName(name string) bool {
	return name != "" && name == strings.TrimSpace(name) && utf8.ValidString(name) &&
		!strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) })
}

// normalized sorts the settings, with one binding for each manager, so that equal settings give equal objects.
func (s Settings) normalized() Settings {
	sorted := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	var managers []string
	for _, binding := range s.Bindings {
		managers = append(managers, binding.Manager)
	}
	result := Settings{Mode: s.Mode, Trust: sorted(s.Trust), Namespaces: sorted(s.Namespaces)}
	for _, manager := range sorted(managers) {
		var users, groups []string
		for _, binding := range s.Bindings {
			if binding.Manager == manager {
				users, groups = append(users, binding.Users...), append(groups, binding.Groups...)
			}
		}
		result.Bindings = append(result.Bindings, Binding{Manager: manager, Users: sorted(users), Groups: sorted(groups)})
	}
	return result
}

const (
	// settingsAnnotation, on the policy, holds storedSettings as JSON.
	settingsAnnotation = "fieldwarden.io/protect"
	settingsVersion    = 1
)

type storedSettings struct {
	Version int `json:"version"`
	Settings
	// Revision is a digest of the settings and of the CEL that was generated from them.
	Revision string `json:"revision"`
}

// errNewer is for settings that this program must not overwrite, since it would drop what it does not know.
var errNewer = errors.New("a newer fieldwarden installed the policy: upgrade this one, or run protect off first")

func parseSettings(annotation string) (stored storedSettings, err error) {
	err = json.Unmarshal([]byte(annotation), &stored)
	switch {
	case stored.Version > settingsVersion:
		return stored, fmt.Errorf("%w (its settings have version %d, and this one knows %d)", errNewer, stored.Version, settingsVersion)
	case err != nil:
		return storedSettings{}, fmt.Errorf("the policy's annotation %s is missing or damaged: %w", settingsAnnotation, err)
	}
	return stored, nil
}
