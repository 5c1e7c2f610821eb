package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// An exitCode is the error of a command that has said all there is to say.
type exitCode int

const (
	// exitFound means that diff found changes, or audit found problems.
	exitFound exitCode = 1
	// exitError outranks exitRefused.
	exitError exitCode = 2
	// exitRefused means that ownership stopped the run.
	exitRefused exitCode = 3
)

func (c exitCode) Error() string { return "exit code " + strconv.Itoa(int(c)) }

// A usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exit prints a command's error, and returns the exit code for it.
func (a *app) exit(command *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	a.printError(err)
	if _, ok := errors.AsType[usageError](err); ok || !command.HasParent() {
		fmt.Fprintf(a.stderr, "See '%s --help'.\n", command.CommandPath())
	}
	return int(exitError)
}

// separate returns the errors that err joins and adds nothing to, or else err.
func separate(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if err == nil {
		return nil
	} else if !ok {
		return []error{err}
	}
	var parts []error
	var texts []string
	for _, part := range joined.Unwrap() {
		parts, texts = append(parts, separate(part)...), append(texts, part.Error())
	}
	if strings.Join(texts, "\n") != err.Error() {
		return []error{err}
	}
	return parts
}
