package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
)

func auditLogFlag(command *cobra.Command, file *string) {
	command.Flags().StringVar(file, "audit-log", "", "name the user behind each manager, from the API server's audit log in `FILE`")
}

// checkReadable finds a misspelled audit log before a long scan.
func checkReadable(file string) error {
	if _, err := os.Stat(file); file != "" && err != nil {
		return fmt.Errorf("reading the audit log: %w", err)
	}
	return nil
}

// readAuditLog gives the file to read, if there is one.
func (a *app) readAuditLog(ctx context.Context, file string, read func(io.Reader) (warnings []string, err error)) error {
	if file == "" {
		return nil
	}
	warnings, err := untilCancelled(ctx, func() ([]string, error) {
		log, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		defer func() { _ = log.Close() }()
		return read(log)
	})
	if err != nil {
		return fmt.Errorf("reading the audit log %s: %w", file, err)
	}
	a.warn(warnings...)
	return nil
}
