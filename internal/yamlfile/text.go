package yamlfile

import (
	"bytes"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	byteOrderMark = "\uFEFF"
	notUTF8       = "this is not UTF-8 text: save the file as UTF-8"
)

// ReadFile is os.ReadFile with the limit on size. Its error is an [Errors].
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, Problems(path, err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, Problems(path, err)
	case info.Size() > maxFileSize:
		return nil, Errors{tooLarge(path)}
	}
	return ReadAll(path, file)
}

// ReadAll is io.ReadAll with the limit on size. Its error is an [Errors].
func ReadAll(name string, stream io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(stream, maxFileSize+1))
	switch {
	case err != nil:
		return nil, Problems(name, err)
	case len(data) > maxFileSize:
		return nil, Errors{tooLarge(name)}
	}
	return data, nil
}

func tooLarge(file string) *Error {
	problem := pastLimit(0, "larger than the limit of %d MiB", maxFileSize>>20)
	problem.File = file
	return problem
}

// decodeText returns UTF-8 with no byte order marks, in which every line ends in a
// line feed. It does not change data.
func decodeText(data []byte) ([]byte, *Error) {
	if len(data) > maxFileSize {
		return nil, tooLarge("")
	}
	// The validator comes second, because BOMOverride does not check what follows a UTF-8 mark.
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	switch {
	case err != nil:
		return nil, problemAt(countLines(text)+1, notUTF8)
	// UTF-16 with no mark, and UTF-32, can pass for UTF-8 with zero bytes in it.
	// Damaged UTF-16 is decoded to U+FFFD.
	case bytes.IndexByte(text, 0) >= 0, !utf8.Valid(data) && bytes.Contains(text, []byte("\uFFFD")):
		return nil, problemAt(0, notUTF8)
	}
	text = toLineFeed(toLineFeed(toLineFeed(text, "\r\r\n"), "\r\n"), "\r")
	// Files that were joined with cat keep their marks, each at the start of a line.
	text = toLineFeed(bytes.TrimLeft(text, byteOrderMark), "\n"+byteOrderMark)
	// kubectl ends the last line too, which shows in a block scalar.
	if len(text) > 0 && text[len(text)-1] != '\n' {
		text = append(text[:len(text):len(text)], '\n')
	}
	return text, nil
}

// toLineFeed replaces each old with a line feed, and copies nothing if there is none.
func toLineFeed(text []byte, old string) []byte {
	if !bytes.Contains(text, []byte(old)) {
		return text
	}
	return bytes.ReplaceAll(text, []byte(old), []byte("\n"))
}
