package backup

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/plan"
)

// private is the mode of a backup, which holds the values of Secrets.
const private = 0o600

// A Writer makes one backup. It is safe for concurrent use.
type Writer struct {
	header   Header
	identify func() (string, error)
	created  bool

	mu      sync.Mutex
	file    *os.File
	started bool
	// broken is set by a failed write, after which a line would follow a torn one.
	broken error
}

// Create opens a backup. It refuses a file that has any content, and accepts an
// empty one such as mktemp makes. It calls identify for the header's Cluster when
// there is something to save.
func Create(path string, header Header, identify func() (string, error)) (*Writer, error) {
	header.APIVersion, header.Kind = apiVersion, kind
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, private)
	created := err == nil
	if errors.Is(err, fs.ErrExist) {
		file, err = openEmpty(path)
	}
	if err != nil {
		return nil, fmt.Errorf("starting the backup: %w", err)
	}
	return &Writer{header: header, identify: identify, created: created, file: file}, nil
}

// vacant returns the error that Create would give for a path that is taken.
func vacant(path string) error {
	if info, err := os.Lstat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > 0) {
		return fmt.Errorf("%s exists, and a backup never overwrites anything: choose another name", path)
	}
	return nil
}

func openEmpty(path string) (*os.File, error) {
	if err := vacant(path); err != nil {
		return nil, err
	}
	if err := os.Chmod(path, private); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND, private)
}

// Save records an object that is about to be written, and returns once that is
// on disk. Expected may be nil.
func (w *Writer) Save(action plan.Action, before, expected *unstructured.Unstructured) error {
	if err := w.append(record{Action: action, Before: before, Expected: expected}); err != nil {
		return err
	}
	// Outside the lock, one flush of the disk serves several writers.
	if err := w.file.Sync(); err != nil {
		return fmt.Errorf("saving the object in the backup: %w", err)
	}
	return nil
}

// Wrote records what a write made of a saved object.
func (w *Writer) Wrote(after *unstructured.Unstructured) error { return w.append(record{After: after}) }

// Created records an object that the run has created.
func (w *Writer) Created(object *unstructured.Unstructured) error {
	return w.append(record{Action: plan.Create, After: object})
}

func (w *Writer) append(r record) error {
	var line bytes.Buffer
	if err := json.NewEncoder(&line).Encode(r); err != nil {
		return fmt.Errorf("encoding the object for the backup: %w", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.started {
		w.started, w.broken = true, w.start()
	}
	if w.broken == nil {
		_, w.broken = line.WriteTo(w.file)
	}
	if w.broken != nil {
		return fmt.Errorf("saving the object in the backup: %w", w.broken)
	}
	return nil
}

func (w *Writer) start() error {
	// Another run may have been given the same name since we opened it.
	if err := vacant(w.file.Name()); err != nil {
		return err
	}
	if _, err := os.Lstat(w.file.Name()); err != nil {
		return err
	}
	var err error
	if w.header.Cluster, err = w.identify(); err != nil {
		return err
	}
	syncFolder(filepath.Dir(w.file.Name()))
	return json.NewEncoder(w.file).Encode(w.header)
}

// Close finishes the backup. If nothing was saved it leaves no new file, so the
// name is still free for the next run.
func (w *Writer) Close() error {
	err := errors.Join(w.file.Sync(), w.file.Close())
	if w.created && vacant(w.file.Name()) == nil {
		return os.Remove(w.file.Name())
	}
	if err != nil {
		return fmt.Errorf("finishing the backup: %w", err)
	}
	return nil
}

// syncFolder makes the name of a new file last. It ignores errors, because Windows
// and some network file systems cannot sync a folder.
func syncFolder(dir string) {
	if folder, err := os.Open(dir); err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
}
