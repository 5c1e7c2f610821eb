package yamlfile

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Error is one problem in a file.
type Error struct {
	File string
	// Line counts from 1. It is 0 for a problem with the file as a whole.
	Line    int
	Message string
	// Err is [ErrLimit], or the reason why the file could not be read, or nil.
	Err error
}

// Error reads "file:line: message".
func (e *Error) Error() string {
	place := e.File
	if !utf8.ValidString(place) || strings.ContainsFunc(place, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		place = strconv.Quote(place)
	}
	if e.Line > 0 {
		place += ":" + strconv.Itoa(e.Line)
	}
	if place == "" {
		return e.Message
	}
	return place + ": " + e.Message
}

func (e *Error) Unwrap() error { return e.Err }

// Errors is every problem that was found, in the order of the input.
type Errors []*Error

// Error has one problem a line.
func (e Errors) Error() string { return errors.Join(e.Unwrap()...).Error() }

func (e Errors) Unwrap() []error {
	all := make([]error, len(e))
	for i, problem := range e {
		all[i] = problem
	}
	return all
}

// Err returns e as an error, or nil if it is empty.
func (e Errors) Err() error {
	if len(e) == 0 {
		return nil
	}
	return e
}

// Problems lists the problems in an error. One that is not this package's, such as a
// failure to open the file, becomes one problem with the given file as a whole.
func Problems(file string, err error) Errors {
	if err == nil {
		return nil
	}
	if all, ok := errors.AsType[Errors](err); ok {
		return all
	}
	if one, ok := errors.AsType[*Error](err); ok {
		return Errors{one}
	}
	message := err.Error()
	if inPath, ok := errors.AsType[*fs.PathError](err); ok {
		message = inPath.Err.Error()
	}
	return Errors{{File: file, Message: message, Err: err}}
}

func problemAt(line int, format string, args ...any) *Error {
	return &Error{Line: line, Message: fmt.Sprintf(format, args...)}
}

// Describe names the type of a value, for a message that may not show the value.
func Describe(value any) string {
	switch value.(type) {
	case map[string]any:
		return "a mapping"
	case []any:
		return "a list"
	case string:
		return "a string"
	case int64:
		return "an integer"
	case float64:
		return "a number"
	case bool:
		return "a boolean"
	default:
		return "null"
	}
}

// Mismatch words a value of the wrong type, such as "must be a string, not a list".
func Mismatch(want string, got any) string {
	message := "must be " + want + ", not " + Describe(got)
	switch got.(type) {
	case int64, float64, bool:
		if want == "a string" {
			message += ": put it in quotes"
		}
	}
	return message
}
