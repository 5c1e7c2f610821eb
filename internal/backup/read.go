package backup

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/textlines"
	"github.com/fieldwarden/fieldwarden/plan"
)

// longestLine holds two objects of the largest size that a server takes, with
// every character escaped.
const longestLine = 64 << 20

// A Backup is a file that was read.
type Backup struct {
	Header
	Entries []Entry
	// Torn is the number of a last line that was cut short, or 0.
	Torn int
}

// An Entry is all that a backup says of one object.
type Entry struct {
	Line   int
	Action plan.Action
	// Before is nil for an object that the run created.
	Before *unstructured.Unstructured
	// After is the object as the write left it, or was expected to. It is nil
	// for a delete, and when neither is known.
	After *unstructured.Unstructured
}

// Object returns the object as it was saved, or else as it was created.
func (e Entry) Object() *unstructured.Unstructured { return cmp.Or(e.Before, e.After) }

// ReadFile reads the backup at path.
func ReadFile(path string) (*Backup, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the backup: %w", err)
	}
	defer func() { _ = file.Close() }() // Nothing was written.
	return Read(path, file)
}

// Read reads a backup. Its errors quote nothing, since a line may hold a Secret.
func Read(name string, stream io.Reader) (*Backup, error) {
	lines := textlines.NewScanner(stream, longestLine)
	r := reader{positions: map[plan.Ref]int{}}
	for number := 1; lines.Scan(); number++ {
		line, whole := bytes.TrimSpace(lines.Bytes()), bytes.HasSuffix(lines.Bytes(), []byte("\n"))
		var err error
		switch {
		case len(line) == 0:
		case r.Kind == "":
			err = r.header(line)
		case !whole && !json.Valid(line):
			r.Torn = number
		case !utf8.Valid(line): // The JSON decoder would replace such bytes, and we would restore other values.
			err = errors.New("this is not UTF-8 text: save the backup as UTF-8")
		default:
			err = r.record(number, line)
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return nil, fmt.Errorf("%s: a line is longer than the limit of %d MiB", name, longestLine>>20)
	} else if err != nil {
		return nil, fmt.Errorf("reading the backup: %w", err)
	}
	if len(r.Entries) == 0 {
		return nil, fmt.Errorf("%s: the backup holds no objects", name)
	}
	return &r.Backup, nil
}

type reader struct {
	Backup
	positions map[plan.Ref]int
}

func (r *reader) header(line []byte) error {
	switch err := json.Unmarshal(line, &r.Header); {
	case r.Kind != kind:
		return errors.New(`not a file that --backup wrote, which has one JSON value on each line; ` +
			`to create objects from manifests, use "apply -f"`)
	case r.APIVersion != apiVersion:
		return fmt.Errorf("the backup has version %.40q, and this fieldwarden reads %s: upgrade fieldwarden", r.APIVersion, apiVersion)
	case err != nil:
		return fmt.Errorf("the first line of the backup is damaged: %w", err)
	}
	return nil
}

func (r *reader) record(number int, line []byte) error {
	damaged := errors.New("this line of the backup is damaged; remove it to restore the other objects")
	var read record
	if json.Unmarshal(line, &read) != nil {
		return damaged
	}
	switch {
	case read.Before != nil && read.Before.GetName() != "" && read.Action.Writes():
		// An object is saved again when it moved before our write. The later
		// state is the one that the write replaced.
		r.put(Entry{Line: number, Action: read.Action, Before: read.Before, After: read.Expected})
	case read.Before == nil && read.After != nil && read.After.GetName() != "" && read.Action == plan.Create:
		r.put(Entry{Line: number, Action: read.Action, After: read.After})
	case read.Before == nil && read.After != nil:
		if i, ok := r.positions[ownership.RefOf(read.After.Object)]; ok {
			r.Entries[i].After = read.After
		}
	default:
		return damaged
	}
	return nil
}

func (r *reader) put(entry Entry) {
	ref := ownership.RefOf(entry.Object().Object)
	if i, ok := r.positions[ref]; ok {
		r.Entries[i] = entry
		return
	}
	r.positions[ref] = len(r.Entries)
	r.Entries = append(r.Entries, entry)
}
