package owners

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// The annotation is one of these prefixes and then a document.
const (
	plainPrefix      = "v1:"      // JSON
	compressedPrefix = "v1+gzip:" // the same JSON, gzipped, in base64
)

const (
	// compressAbove keeps the annotation of an ordinary object readable.
	compressAbove = 4 << 10
	// maxDecoded is above the 3 MiB that a server accepts for a whole object.
	maxDecoded = 4 << 20
)

var errPastLimit = fmt.Errorf("decoded, they pass the limit of %d MiB", maxDecoded>>20)

// record is the content of the annotation.
type record struct {
	entries []entry
	sums    map[string]checksums // by part
}

type document struct {
	Managers  []entry              `json:"managers"`
	Checksums map[string]checksums `json:"checksums"`
}

// encode returns previous if that holds the same document: two builds of Go may compress it differently.
func (r *record) encode(previous string) (string, error) {
	data, err := json.Marshal(document{Managers: r.entries, Checksums: r.sums})
	switch {
	case err != nil:
		return "", err
	case len(data) > maxDecoded:
		return "", errPastLimit
	case len(data) <= compressAbove:
		return plainPrefix + string(data), nil
	}
	if old, err := unpack(previous); err == nil && bytes.Equal(old, data) {
		return previous, nil
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err = writer.Write(data)
	if err := errors.Join(err, writer.Close()); err != nil {
		return "", err
	}
	return compressedPrefix + base64.StdEncoding.EncodeToString(packed.Bytes()), nil
}

func decode(text string) (*record, error) {
	data, err := unpack(text)
	if err != nil {
		return nil, err
	}
	var doc document
	if err := json.Unmarshal(data, &doc); err != nil {
		return nil, errors.New("the annotation is not the JSON that its version promises")
	}
	if len(doc.Managers) == 0 {
		return nil, errors.New("the annotation names no manager")
	}
	for _, e := range doc.Managers {
		if err := e.validate(); err != nil {
			return nil, err
		}
	}
	for _, sums := range doc.Checksums {
		if len(sums.Fields)%fieldSumSize != 0 {
			return nil, errors.New("the annotation's checksums are cut short")
		}
	}
	return &record{entries: doc.Managers, sums: doc.Checksums}, nil
}

func unpack(text string) ([]byte, error) {
	if plain, ok := strings.CutPrefix(text, plainPrefix); ok {
		if len(plain) > maxDecoded {
			return nil, errPastLimit
		}
		return []byte(plain), nil
	}
	packed, ok := strings.CutPrefix(text, compressedPrefix)
	if !ok {
		return nil, errors.New("the annotation does not start with a known version")
	}
	source, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	if err != nil {
		return nil, fmt.Errorf("unpacking the annotation: %w", err)
	}
	data, err := io.ReadAll(io.LimitReader(source, maxDecoded+1))
	if err != nil {
		return nil, fmt.Errorf("unpacking the annotation: %w", err)
	}
	if len(data) > maxDecoded {
		return nil, errPastLimit
	}
	return data, nil
}
