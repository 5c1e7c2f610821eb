package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// longestBaseline is far above the report of a large fleet.
const longestBaseline = 256 << 20

// readBaseline reads --baseline, if it is given. A report of the command has the key.
func (f *fleet) readBaseline(command, key string, report any) error {
	if f.baseline == "" {
		return nil
	}
	file, err := os.Open(f.baseline)
	if err != nil {
		return fmt.Errorf("reading the baseline: %w", err)
	}
	defer func() { _ = file.Close() }()
	decoded := transform.NewReader(file, unicode.BOMOverride(encoding.UTF8Validator))
	text, err := io.ReadAll(io.LimitReader(decoded, longestBaseline+1))
	var keys map[string]json.RawMessage
	switch {
	case err != nil:
	case len(text) > longestBaseline:
		err = fmt.Errorf("it is larger than the limit of %d MiB", longestBaseline>>20)
	default:
		err = json.Unmarshal(text, &keys)
	}
	switch {
	case err != nil:
	case keys[key] == nil:
		err = fmt.Errorf("it has no key %q", key)
	case (keys["clusters"] != nil) != f.isFleet():
		err = errors.New("either both it and this run must use --contexts or --all-contexts, or neither")
	default:
		err = json.Unmarshal(text, report)
	}
	if err != nil {
		return fmt.Errorf("the baseline %s: %w\nit must be a report from \"%s -o json\", saved as UTF-8", f.baseline, err, command)
	}
	return nil
}
