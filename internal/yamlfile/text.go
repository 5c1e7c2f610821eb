package yamlfile

import (
	"bytes"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const byteOrderMark = "\uFEFF"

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
	return readAll(path, file, int(info.Size())+bytes.MinRead)
}

// ReadAll is io.ReadAll with the limit on size. Its error is an [Errors].
func ReadAll(name string, stream io.Reader) ([]byte, error) { return readAll(name, stream, 64<<10) }

// readAll joins its blocks only at the end, so that an endless stream costs the limit
// and no more.
func readAll(name string, stream io.Reader, blockSize int) ([]byte, error) {
	var blocks [][]byte
	block := make([]byte, 0, blockSize)
	for total := 0; ; {
		n, err := stream.Read(block[len(block):cap(block)])
		block, total = block[:len(block)+n], total+n
		switch {
		case total > maxFileSize:
			return nil, Errors{tooLarge(name)}
		case err == io.EOF && blocks == nil:
			return block, nil
		case err == io.EOF:
			return bytes.Join(append(blocks, block), nil), nil
		case err != nil:
			return nil, Problems(name, err)
		case len(block) == cap(block):
			blocks, block = append(blocks, block), make([]byte, 0, 1<<20)
		}
	}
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
	text := data
	if wide := wideEncoding(data); wide != nil {
		// The decoders put U+FFFD for what is damaged, so only a round trip shows damage.
		text, _ = wide.NewDecoder().Bytes(data)
		if back, err := wide.NewEncoder().Bytes(text); err != nil || !bytes.Equal(back, data) {
			return nil, problemAt(0, "starts as UTF-16 or UTF-32 but is not valid as such: save it as UTF-8")
		}
	}
	text = toLineFeed(toLineFeed(toLineFeed(text, "\r\r\n"), "\r\n"), "\r")
	// Files that were joined with cat keep their marks, each at the start of a line.
	text = toLineFeed(bytes.TrimLeft(text, byteOrderMark), "\n"+byteOrderMark)
	if !utf8.Valid(text) {
		at := 0
		for r, size := utf8.DecodeRune(text); r != utf8.RuneError || size != 1; r, size = utf8.DecodeRune(text[at:]) {
			at += size
		}
		return nil, problemAt(countLines(text[:at])+1, "this is not UTF-8 or UTF-16 text: save the file as UTF-8")
	}
	// kubectl ends the last line too, which shows in a block scalar.
	if len(text) > 0 && text[len(text)-1] != '\n' {
		text = append(text[:len(text):len(text)], '\n')
	}
	return text, nil
}

// wideEncoding tells UTF-16 and UTF-32 by a byte order mark, or else by the zero bytes
// of a first character that is ASCII, as the YAML specification does.
func wideEncoding(data []byte) encoding.Encoding {
	if len(data) < 2 {
		return nil
	}
	head := string(data[:min(len(data), 4)])
	switch {
	case head == "\xff\xfe\x00\x00" || head[1:] == "\x00\x00\x00":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case head == "\x00\x00\xfe\xff" || head[:len(head)-1] == "\x00\x00\x00":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case head[:2] == "\xff\xfe" || head[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case head[:2] == "\xfe\xff" || head[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// toLineFeed replaces each old with a line feed, and copies nothing if there is none.
func toLineFeed(text []byte, old string) []byte {
	if !bytes.Contains(text, []byte(old)) {
		return text
	}
	return bytes.ReplaceAll(text, []byte(old), []byte("\n"))
}
