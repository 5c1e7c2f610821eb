package planner

import (
	"errors"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
)

// A cause is one thing that validation objects to.
type cause struct {
	path    fieldpath.Path
	message string
}

// detail returns the message without the value that it may quote.
func (c cause) detail() string {
	if apierr.InvalidValue.In(c.message) {
		return c.message[strings.LastIndex(c.message, ": ")+1:]
	}
	return c.message
}

func causesOf(err error) []metav1.StatusCause {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		return status.ErrStatus.Details.Causes
	}
	return nil
}

func parseCauses(err error) (causes []cause) {
	for _, c := range causesOf(err) {
		// The server adds this line to the errors that it stems from.
		if !apierr.RulesNotChecked.In(c.Message) {
			causes = append(causes, cause{parseCause(c.Field), c.Message})
		}
	}
	if causes == nil {
		return []cause{{message: err.Error()}}
	}
	return causes
}

// locateCauses names list items by their keys. The server's indexes count the
// items of the merged object, which the user has never seen.
func (d *decider) locateCauses(t trial) []cause {
	causes := parseCauses(t.err)
	fields, err := d.model.Fields(t.merged.Content)
	for i := range causes {
		if err == nil {
			causes[i].path = keyed(causes[i].path, t.merged.Content, fields)
		}
	}
	return causes
}

// longestValue is how much of a value an error quotes. For a changed pod
// template the server quotes all of it.
const longestValue = 200

func (d *decider) describeCauses(causes []cause) (message string, paths []string) {
	scrubber := d.scrubber()
	lines := make([]string, len(causes))
	for i, c := range causes {
		if len(c.message)-len(c.detail()) > longestValue {
			c.message = "Invalid value:" + c.detail()
		}
		// For a Pod it appends a diff of the whole spec.
		if first, _, more := strings.Cut(c.message, "\n"); more && len(c.message) > longestValue {
			c.message = first
		}
		lines[i] = scrubber.Text(c.message)
		if c.path != nil {
			lines[i], paths = pathString(c.path)+": "+lines[i], appendNew(paths, pathString(c.path))
		}
	}
	return strings.Join(lines, "\n"), paths
}

// parseCause reads the field of a validation error, such as
// spec.containers[1].env[0].name or metadata.labels[a.b/c].
func parseCause(field string) (path fieldpath.Path) {
	for field != "" && field != "<nil>" {
		var name string
		if rest, bracket := strings.CutPrefix(field, "["); bracket {
			name, field, _ = strings.Cut(rest, "]")
			if index, err := strconv.Atoi(name); err == nil && index >= 0 {
				path = append(path, fieldpath.IndexElement(index))
				continue
			}
		} else {
			field = strings.TrimPrefix(field, ".")
			end := strings.IndexAny(field+".", ".[")
			name, field = field[:end], field[end:]
		}
		if name != "" {
			path = append(path, fieldpath.FieldNameElement(name))
		}
	}
	return path
}
