// Package memstore is upstream's storage.Interface over memory.
//
// One [DB] stands for one etcd: all its resources share a revision counter,
// and it remembers recent changes, for watches and for lists at a past revision.
package memstore

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// The history is cut to half when it passes either limit. What lies before it is
// answered with 410 Gone, as after etcd's compaction.
const (
	maxHistoryChanges = 20_000
	maxHistoryBytes   = 64 << 20
)

// DB holds encoded objects by key.
type DB struct {
	mu       sync.RWMutex
	revision int64
	tables   map[string]map[string]entry // by resource prefix, then key
	writes   map[string]int64            // by resource prefix
	// history holds the changes that led to the last len(history) revisions.
	history      []change
	historyBytes int
	changed      chan struct{} // closed and replaced at each change
}

// entry is a stored object. The zero entry stands for no object.
type entry struct {
	key      string
	data     []byte
	revision int64
}

func (e entry) exists() bool { return e.revision != 0 }

type change struct {
	key           string
	before, after entry
	revision      int64
}

// New returns an empty database.
func New() *DB {
	return &DB{revision: 1, tables: map[string]map[string]entry{}, writes: map[string]int64{}, changed: make(chan struct{})}
}

// Load stores an object at a revision of the caller's choice, and reports
// whether the key was free. The history cannot tell of that, so it is dropped.
func (db *DB) Load(prefix, key string, data []byte, revision int64) bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.tables[prefix][key].exists() {
		return false
	}
	db.table(prefix)[key] = entry{key: key, data: data, revision: revision}
	db.revision = max(db.revision, revision)
	db.forget(len(db.history))
	db.announce(prefix)
	return true
}

// Backdate stores an object as if it had always been there, unless the key is taken.
// It keeps the history, so it is only for a resource that nobody has read yet.
func (db *DB) Backdate(prefix, key string, data []byte) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if !db.tables[prefix][key].exists() {
		db.table(prefix)[key] = entry{key: key, data: data, revision: db.oldest()}
		db.announce(prefix)
	}
}

func (db *DB) announce(prefix string) {
	db.writes[prefix]++
	close(db.changed)
	db.changed = make(chan struct{})
}

// Writes returns how often the objects under a resource's prefix have changed.
func (db *DB) Writes(prefix string) int64 {
	db.mu.RLock()
	defer db.mu.RUnlock()
	return db.writes[prefix]
}

// A Snapshot is the state of a DB at one moment, as far as it has changed since an earlier one.
type Snapshot struct {
	// Writes holds [DB.Writes] for each prefix.
	Writes map[string]int64
	// Revisions holds [DB.Revisions] for each prefix that has changed.
	Revisions map[string]map[string]int64
	// Changed closes at the next change.
	Changed <-chan struct{}
}

// Since returns what has changed since a snapshot had these Writes. It reads all prefixes under one
// lock, so it never shows a delete without the writes that came before it.
func (db *DB) Since(writes map[string]int64) Snapshot {
	db.mu.RLock()
	defer db.mu.RUnlock()
	now := Snapshot{Writes: maps.Clone(db.writes), Revisions: map[string]map[string]int64{}, Changed: db.changed}
	for prefix, count := range db.writes {
		if count != writes[prefix] {
			now.Revisions[prefix] = db.revisions(prefix)
		}
	}
	return now
}

// Data returns a stored object as it is encoded, or nil. The caller must not change it.
func (db *DB) Data(prefix, key string) (data []byte, revision int64) {
	found, _ := db.get(prefix, key)
	return found.data, found.revision
}

// Count returns the number of objects under a resource's prefix.
func (db *DB) Count(prefix string) int {
	db.mu.RLock()
	defer db.mu.RUnlock()
	return len(db.tables[prefix])
}

// Revisions returns the keys under a resource's prefix, each with the revision of its last change.
func (db *DB) Revisions(prefix string) map[string]int64 {
	db.mu.RLock()
	defer db.mu.RUnlock()
	return db.revisions(prefix)
}

func (db *DB) revisions(prefix string) map[string]int64 {
	revisions := make(map[string]int64, len(db.tables[prefix]))
	for key, e := range db.tables[prefix] {
		revisions[key] = e.revision
	}
	return revisions
}

func (db *DB) table(prefix string) map[string]entry {
	if db.tables[prefix] == nil {
		db.tables[prefix] = map[string]entry{}
	}
	return db.tables[prefix]
}

func (db *DB) get(prefix, key string) (found entry, revision int64) {
	db.mu.RLock()
	defer db.mu.RUnlock()
	return db.tables[prefix][key], db.revision
}

// bounds returns the oldest revision that can be read, and the newest.
func (db *DB) bounds() (oldest, newest int64) {
	db.mu.RLock()
	defer db.mu.RUnlock()
	return db.oldest(), db.revision
}

func (db *DB) oldest() int64 { return db.revision - int64(len(db.history)) }

// swap writes data, or deletes if it is nil, unless the key has changed since it was at the expected revision.
func (db *DB) swap(prefix, key string, expected int64, data []byte) (revision int64, ok bool) {
	db.mu.Lock()
	defer db.mu.Unlock()
	table := db.table(prefix)
	c := change{key: key, before: table[key], revision: db.revision + 1}
	if c.before.revision != expected {
		return 0, false
	}
	if data == nil {
		delete(table, key)
	} else {
		c.after = entry{key: key, data: data, revision: c.revision}
		table[key] = c.after
	}
	db.revision = c.revision
	db.history = append(db.history, c)
	db.historyBytes += len(c.before.data)
	if len(db.history) > maxHistoryChanges || db.historyBytes > maxHistoryBytes {
		db.forget(len(db.history) / 2)
	}
	db.announce(prefix)
	return c.revision, true
}

// forget drops the n oldest changes. It copies the rest, since watchers read the old slice unlocked.
func (db *DB) forget(n int) {
	for _, c := range db.history[:n] {
		db.historyBytes -= len(c.before.data)
	}
	db.history = append([]change(nil), db.history[n:]...)
}

// keyRange is one key, or all keys that start with it.
type keyRange struct {
	key       string
	recursive bool
}

func (r keyRange) holds(key string) bool {
	return key == r.key || r.recursive && strings.HasPrefix(key, r.key)
}

// snapshot returns the entries in a range as they were at a revision, sorted by key.
// It fails if the history no longer reaches that far.
func (db *DB) snapshot(prefix string, keys keyRange, revision int64) (entries []entry, ok bool) {
	db.mu.RLock()
	defer db.mu.RUnlock()
	if revision < db.oldest() {
		return nil, false
	}
	found := map[string]entry{}
	for key, e := range db.tables[prefix] {
		if keys.holds(key) {
			found[key] = e
		}
	}
	for _, c := range slices.Backward(db.history[revision-db.oldest():]) {
		switch {
		case !keys.holds(c.key):
		case c.before.exists():
			found[c.key] = c.before
		default:
			delete(found, c.key)
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b entry) int { return strings.Compare(a.key, b.key) }), true
}

// since returns the changes after a revision, and a channel that closes at the next one.
func (db *DB) since(revision int64) (changes []change, next <-chan struct{}, ok bool) {
	db.mu.RLock()
	defer db.mu.RUnlock()
	if revision < db.oldest() {
		return nil, nil, false
	}
	return db.history[min(revision, db.revision)-db.oldest():], db.changed, true
}
