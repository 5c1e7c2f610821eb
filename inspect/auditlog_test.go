package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestAnAuditLogNamesAUserOnlyWhenItIsSure(t *testing.T) {
	// The object was created in second 10, and the entry last written in second 30.
	saved := []fieldwarden.Manifest{{Unstructured: lab.Parse(t, `{apiVersion: v1, kind: ConfigMap, data: {a: b}, metadata: {
  name: app, namespace: shop, creationTimestamp: "2025-01-01T00:00:10Z", managedFields: [
  {manager: kubectl-edit, operation: Update, apiVersion: v1, time: "2025-01-01T00:00:30Z", fieldsV1: {"f:data": {"f:a": {}}}}]}}`)}}
	event := func(user string, second int, changes ...string) string {
		return strings.NewReplacer(changes...).Replace(fmt.Sprintf(`{"stage":"ResponseComplete","verb":"patch","user":{"username":%q},`+
			`"requestURI":"/x?fieldManager=kubectl-edit","userAgent":"kubectl/v1","responseStatus":{"code":200},`+
			`"objectRef":{"resource":"configmaps","namespace":"shop","name":"app"},`+
			`"requestReceivedTimestamp":"2025-01-01T00:00:%02d.2Z","stageTimestamp":"2025-01-01T00:00:%02[2]d.4Z"}`+"\n", user, second))
	}
	start, alice := event("reader", 5, "patch", "get"), plan.Writer{User: "alice", Only: true}
	for name, c := range map[string]struct {
		log  string
		want plan.Writer
	}{
		"one user":                       {start + event("alice", 30), alice},
		"a log that begins too late":     {event("alice", 30), plan.Writer{User: "alice"}},
		"an earlier user":                {start + event("bob", 20) + event("alice", 30), plan.Writer{User: "alice", Others: []string{"bob"}}},
		"two in one second":              {start + event("bob", 30) + event("alice", 30), plan.Writer{Others: []string{"alice", "bob"}}},
		"no write at that time":          {start + event("bob", 20), plan.Writer{Others: []string{"bob"}}},
		"an earlier object of that name": {event("bob", 7) + event("alice", 30), alice},
		"a later write that did nothing": {start + event("alice", 30) + event("bob", 40), alice},
		"the manager is the user agent":  {start + event("alice", 30, "?fieldManager=kubectl-edit", "", "kubectl/", "kubectl-edit/"), alice},
		"impersonation": {start + event("ci", 30, `"user":`, `"impersonatedUser":{"username":"alice"},"user":`),
			plan.Writer{User: "alice (impersonated by ci)", Only: true}},
		"writes that do not count": {start + event("alice", 30) + event("bob", 30, ":200", ":409") + event("bob", 30, "/x?", "/x?dryRun=All&") +
			event("bob", 30, `"app"`, `"other"`) + event("bob", 30, `"name"`, `"subresource":"status","name"`), alice},
		"a mark, CRLF and a torn line": {"\ufeff" + strings.ReplaceAll(start+event("alice", 30), "\n", "\r\n") + `{"stage":`, alice},
	} {
		blames := must(inspect.BlameObjects(saved, inspect.Selection{}, inspect.BlameOptions{Paths: []string{".data.a"}}))
		must(inspect.NameWriters(blames, strings.NewReader(c.log)))
		if diff := cmp.Diff(&c.want, blames[0].Fields[0].Owners[0].Writer); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
	if _, err := inspect.NameWriters(nil, strings.NewReader("not a log\n")); err == nil {
		t.Error("a file with no events was accepted")
	}
}

func TestAnAuditLogThatCannotBeReadNamesTheCause(t *testing.T) {
	const event = `{"stage":"ResponseComplete","requestReceivedTimestamp":"2026-01-02T03:04:05.000000Z"}`
	for _, c := range []struct{ log, want string }{
		{"", "it is empty"},
		{"\n[" + event + "]", "line 2: not a JSON object"},
		{strings.Replace(event, "02T03", "02 03", 1), "line 1: a timestamp is not in RFC 3339 format"},
		{`{"stage":1}`, "has the wrong type"},
		{`{"kind":"EventList"}`, "line 1: it has no stage"},
		{event + "\n" + strings.Repeat("x", 16<<20), "line 2 is longer than the limit of 16 MiB"},
	} {
		if _, err := inspect.NameWriters(nil, strings.NewReader(c.log)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80q gives %v, want %q", c.log, err, c.want)
		}
	}
	warnings, err := inspect.NameWriters(nil, strings.NewReader(event+"\nhunter2\n"))
	if want := "skipped 1 line of the audit log that held no event (line 2: not a JSON object)"; err != nil || strings.Join(warnings, "") != want {
		t.Errorf("a log with a bad line gives %q and %v, want %q", warnings, err, want)
	}
}
