package batch

import (
	"os"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/internal/backup"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A journal is the [commit.Journal] of a run: its backup if it has one, and the folder
// for objects that are recreated.
type journal struct {
	backup *backup.Writer
	// broken is why the backup could not be opened.
	broken      error
	recreateDir string
}

func (r *run) openJournal() *journal {
	j := &journal{recreateDir: r.RecreateDir}
	if r.Backup != "" {
		header := backup.Header{Time: time.Now().UTC().Truncate(time.Second), Server: r.api.Host(), Manager: r.Rules.Base.Manager}
		if r.Set != nil {
			header.Set = &r.Set.Parent
		}
		j.backup, j.broken = backup.Create(r.Backup, header, r.identity)
	}
	return j
}

func (j *journal) Before(key cluster.Key, action plan.Action, seen cluster.Raw, expected tree.Map) error {
	if j.backup == nil {
		return j.broken
	}
	before, err := seen.Unstructured(key.Resource)
	if err != nil {
		return err
	}
	if expected == nil {
		return j.backup.Save(action, before, nil)
	}
	return j.backup.Save(action, before, &unstructured.Unstructured{Object: expected})
}

func (j *journal) After(key cluster.Key, stored cluster.Raw) error {
	if j.backup == nil {
		return nil
	}
	after, err := stored.Unstructured(key.Resource)
	if err != nil {
		return err
	}
	return j.backup.Wrote(after)
}

// noteCreated records the object of a task if that has created it, for a restore with Prune.
func (j *journal) noteCreated(t *Task) {
	if j == nil || j.backup == nil || t.Step.Action != plan.Create || t.Step.Outcome != plan.Written {
		return
	}
	stored := t.Stored
	if stored == nil {
		stored = t.Seen // The answer to the write was lost.
	}
	object, err := stored.Unstructured(t.Key.Resource)
	if err == nil {
		err = j.backup.Created(object)
	}
	if err != nil {
		t.warnings = append(t.warnings, err.Error())
	}
}

func (j *journal) SaveAlone(key cluster.Key, seen cluster.Raw) (file string, err error) {
	old, err := seen.Unstructured(key.Resource)
	if err != nil {
		return "", err
	}
	return backup.SaveSingle(j.recreateDir, old)
}

func (j *journal) Discard(file string) error { return os.Remove(file) }

func (j *journal) close() error {
	if j.backup == nil {
		return nil
	}
	return j.backup.Close()
}
