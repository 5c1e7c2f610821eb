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
	text, err := readBaselineText(f.baseline)
	if err != nil {
		return fmt.Errorf("reading the baseline: %w", err)
	}
	var keys map[string]json.RawMessage
	err = json.Unmarshal(text, &keys)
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
		return fmt.Errorf("the baseline %s: %w\nit must be a report from \"%s -o json\"", f.baseline, err, command)
	}
	return nil
}

func readBaselineText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	tooLarge := fmt.Errorf("%s is larger than the limit of %d MiB", path, longestBaseline>>20)
	if info, err := file.Stat(); err == nil && info.Size() > longestBaseline {
		return nil, tooLarge
	}
	// The validator comes second, because BOMOverride does not check what follows a UTF-8 mark.
	decoded := transform.NewReader(file, transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator))
	text, err := io.ReadAll(io.LimitReader(decoded, longestBaseline+1))
	switch {
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return nil, fmt.Errorf("%s is not UTF-8 text: save it as UTF-8", path)
	case len(text) > longestBaseline:
		return nil, tooLarge
	}
	return text, err
}
