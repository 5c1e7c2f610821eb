package yamlfile

import (
	"bytes"
	"errors"
	"sync/atomic"
)

// The limits sit well above real use: an API server takes no object over 3 MiB.
// docs/limits.md states them.
const (
	maxFileSize   = 256 << 20
	maxDocuments  = 250_000
	maxFileValues = 20_000_000

	// An object here is a document, or one item of a long list.
	maxObjectSize  = 16 << 20
	maxObjectMarks = 1_000_000
	maxDepth       = 256

	// What the aliases of one file may add to it.
	maxAliasValues = 1_000_000
	maxAliasBytes  = 64 << 20

	// maxWorkers bounds how many trees are in memory at once.
	maxWorkers = 8
)

// ErrLimit is the cause of every [Error] that reports a limit.
var ErrLimit = errors.New("past a limit")

func pastLimit(line int, format string, args ...any) *Error {
	problem := problemAt(line, format, args...)
	problem.Err = ErrLimit
	return problem
}

// checkSize runs before the parser, whose tree takes about 200 bytes for each value.
func checkSize(p piece) *Error {
	if len(p.text) > maxObjectSize {
		return pastLimit(p.offset+1, "this object is larger than the limit of %d MiB", maxObjectSize>>20)
	}
	if len(p.text) <= maxObjectMarks {
		return nil
	}
	// Each value comes with one of these marks, so their count bounds the tree.
	marks := 0
	for _, mark := range []string{"\n", ",", "[", "{", "- ", "? ", "\u0085", "\u2028", "\u2029"} {
		marks += bytes.Count(p.text, []byte(mark))
	}
	if marks > maxObjectMarks {
		return pastLimit(p.offset+1, "this object has more than the limit of %d lines, commas and brackets", maxObjectMarks)
	}
	return nil
}

func tooDeep(line int) *Error {
	return pastLimit(line, "nested deeper than the limit of %d levels", maxDepth)
}

func tooManyDocuments(line int) *Error {
	return pastLimit(line, "the file has more than the limit of %d documents", maxDocuments)
}

// budget is what all documents of one file have used.
type budget struct {
	values, aliasValues, aliasBytes atomic.Int64
	problem                         atomic.Pointer[Error]
}

func (b *budget) spendValues(n, line int) *Error {
	if b.values.Add(int64(n)) > maxFileValues {
		b.problem.CompareAndSwap(nil, pastLimit(line, "the file has more than the limit of %d values", maxFileValues))
	}
	return b.exceeded()
}

func (b *budget) spendOnAlias(size, line int) *Error {
	if b.aliasValues.Add(1) > maxAliasValues || b.aliasBytes.Add(int64(size)) > maxAliasBytes {
		b.problem.CompareAndSwap(nil, pastLimit(line,
			"aliases expand to more than the limit of %d values or %d MiB", maxAliasValues, maxAliasBytes>>20))
	}
	return b.exceeded()
}

// exceeded returns a copy of the problem, because each worker may add to its own.
func (b *budget) exceeded() *Error {
	if problem := b.problem.Load(); problem != nil {
		return new(*problem)
	}
	return nil
}
