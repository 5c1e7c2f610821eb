package inspect

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/internal/textlines"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// longestEvent is above the size of an event that holds both a request and its response.
const longestEvent = 16 << 20

// Stored is what it takes, beside its name, to find an object in an audit log.
type Stored struct {
	// Resource is the kind's plural. For a saved object, it is guessed from the kind.
	Resource string
	Created  time.Time
}

func createdAt(content tree.Map) time.Time {
	created, _ := time.Parse(time.RFC3339, tree.Field[string](content, "metadata", "creationTimestamp"))
	return created
}

// NameWriters reads the API server's audit log, one JSON event a line, and sets the Writer of each
// manager in the report. It holds one line at a time. The warnings count the lines that it skipped.
func (r *DriftReport) NameWriters(log io.Reader) (warnings []string, err error) {
	index := writerIndex{}
	for _, object := range r.Drift {
		for _, field := range slices.Concat(object.Fields, object.Held) {
			if field.Manager != nil {
				index.add(object.Object, object.Stored, field.Manager)
			}
		}
	}
	return index.read(log)
}

// NameWriters is [DriftReport.NameWriters] for the owners in some blames.
func NameWriters(blames []*Blame, log io.Reader) (warnings []string, err error) {
	index := writerIndex{}
	for _, blame := range blames {
		for i := range blame.Managers {
			index.add(blame.Object, blame.Stored, &blame.Managers[i])
		}
	}
	warnings, err = index.read(log)
	for _, blame := range blames {
		for _, field := range blame.Fields {
			for i, owner := range field.Owners {
				for _, manager := range blame.Managers {
					owner.Writer = manager.Writer
					if owner == manager {
						field.Owners[i] = manager
					}
				}
			}
		}
	}
	return warnings, err
}

// A writeKey is what an event and an entry have to agree in.
type writeKey struct{ group, resource, namespace, name, subresource, manager string }

// An entryWriters gathers the users who may be behind one entry.
type entryWriters struct {
	manager *plan.Manager
	created time.Time
	// atTime wrote in the entry's second, and earlier before it.
	atTime, earlier []string
}

type writerIndex map[writeKey][]*entryWriters

func (index writerIndex) add(object plan.Ref, stored Stored, manager *plan.Manager) {
	key := writeKey{object.GroupVersionKind().Group, stored.Resource, object.Namespace, object.Name, manager.Subresource, manager.Name}
	index[key] = append(index[key], &entryWriters{manager: manager, created: stored.Created})
}

// An auditEvent is the part of audit.k8s.io/v1 Event that the level Metadata records, and that we need.
type auditEvent struct {
	Stage, Verb, RequestURI, UserAgent       string
	User, ImpersonatedUser                   struct{ Username string }
	ObjectRef                                struct{ APIGroup, Resource, Namespace, Name, Subresource string }
	ResponseStatus                           struct{ Code int }
	RequestReceivedTimestamp, StageTimestamp time.Time
}

// parseEvent quotes nothing of a line that is not JSON, because a log may hold Secrets.
func parseEvent(line []byte) (*auditEvent, error) {
	var event auditEvent
	err := json.Unmarshal(line, &event)
	_, notJSON := errors.AsType[*json.SyntaxError](err)
	mismatch, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case notJSON, wrongType && mismatch.Field == "":
		return nil, errors.New("not a JSON object")
	case wrongType:
		return nil, fmt.Errorf("%s has the wrong type", mismatch.Field)
	case err != nil:
		return nil, errors.New("a timestamp is not in RFC 3339 format")
	case event.Stage == "" || event.RequestReceivedTimestamp.IsZero():
		return nil, errors.New("it has no stage or no requestReceivedTimestamp")
	}
	return &event, nil
}

func (index writerIndex) read(log io.Reader) (warnings []string, err error) {
	lines := textlines.NewScanner(log, longestEvent)
	var begins time.Time
	var firstProblem string
	number, unread := 0, 0
	for lines.Scan() {
		number++
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		event, err := parseEvent(lines.Bytes())
		if err != nil {
			unread++
			if unread == 1 {
				firstProblem = fmt.Sprintf("line %d: %v", number, err)
			}
			continue
		}
		if begins.IsZero() || event.RequestReceivedTimestamp.Before(begins) {
			begins = event.RequestReceivedTimestamp
		}
		index.note(event)
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is longer than the limit of %d MiB", number+1, longestEvent>>20)
	case lines.Err() != nil:
		return nil, lines.Err()
	case begins.IsZero():
		return nil, fmt.Errorf("it holds no audit events (%s)\n"+
			"it must have one JSON event on each line, as the API server writes them, and not be compressed", cmp.Or(firstProblem, "it is empty"))
	case unread > 0:
		warnings = []string{"skipped " + phrase.Count(unread, "line") + " of the audit log that held no event (" + firstProblem + ")"}
	}
	for _, entries := range index {
		for _, entry := range entries {
			entry.manager.Writer = entry.conclude(begins)
		}
	}
	return warnings, nil
}

// note takes in an event, if it is a write that was stored.
func (index writerIndex) note(event *auditEvent) {
	writes := event.Verb == "create" || event.Verb == "update" || event.Verb == "patch"
	if !writes || event.Stage != "ResponseComplete" || event.ResponseStatus.Code/100 != 2 {
		return
	}
	request, err := url.ParseRequestURI(event.RequestURI)
	if err != nil || request.Query().Get("dryRun") != "" {
		return
	}
	agent, _, _ := strings.Cut(event.UserAgent, "/")
	to := event.ObjectRef
	if to.APIGroup == "" && to.Resource == "namespaces" {
		to.Namespace = "" // The server logs a Namespace as being inside itself.
	}
	key := writeKey{to.APIGroup, to.Resource, to.Namespace, to.Name, to.Subresource, cmp.Or(request.Query().Get("fieldManager"), agent)}
	user := event.User.Username
	if as := event.ImpersonatedUser.Username; as != "" {
		user = as + " (impersonated by " + user + ")"
	}
	for _, entry := range index[key] {
		written, users := entry.manager.Time, &entry.earlier
		switch {
		case event.StageTimestamp.Before(entry.created): // It wrote to an earlier object of this name.
			continue
		case written.IsZero():
		case event.RequestReceivedTimestamp.Truncate(time.Second).After(written): // It changed nothing, or came after our read.
			continue
		case !event.StageTimestamp.Before(written):
			users = &entry.atTime
		}
		if !slices.Contains(*users, user) {
			*users = append(*users, user)
		}
	}
}

// conclude names a user only if exactly one wrote in the entry's second. A manager has one
// entry for all its users, so that user owns all of it only if the log shows that nobody
// else has used the manager since the object was created.
func (e *entryWriters) conclude(logBegins time.Time) *plan.Writer {
	writer := &plan.Writer{}
	if len(e.atTime) == 1 {
		writer.User = e.atTime[0]
	}
	others := slices.DeleteFunc(slices.Concat(e.atTime, e.earlier), func(user string) bool { return user == writer.User })
	slices.Sort(others)
	if len(others) > 0 {
		writer.Others = slices.Compact(others)
	}
	writer.Only = writer.User != "" && len(others) == 0 && !logBegins.Truncate(time.Second).After(e.created)
	return writer
}
