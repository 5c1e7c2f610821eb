package backup_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/fieldwarden/fieldwarden/internal/backup"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

const (
	header = `{"apiVersion":"fieldwarden.io/v1","kind":"Backup","time":"2026-01-02T03:04:05Z"}` + "\n"
	record = `{"action":"delete","before":{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"city":"Genève"}}}` + "\n"
)

func TestABackupThatAnEditorHasSavedKeepsItsValues(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(header + record)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"as written":           header + record,
		"a mark and CRLF":      "\ufeff" + strings.ReplaceAll(header+record, "\n", "\r\n"),
		"UTF-16":               utf16,
		"no last line end":     header + strings.TrimSpace(record),
		"cut within character": header + record + record[:strings.Index(record, "è")+1],
	} {
		read, err := backup.Read("f", strings.NewReader(text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if city := tree.Field[string](read.Entries[0].Before.Object, "data", "city"); city != "Genève" {
			t.Errorf("%s: the value is %q", name, city)
		}
	}
}

func TestABackupThatCannotBeReadNamesTheCause(t *testing.T) {
	for want, text := range map[string]string{
		"f:2: this is not UTF-8 text":                  header + strings.Replace(record, "è", "\xe8", 1),
		"f:1: the first line of the backup is damaged": strings.Replace(header, "02T03", "02 03", 1) + record,
		"one JSON value on each line":                  strings.ReplaceAll(header, ",", ",\n") + record,
		"f: a line is longer than the limit of 64 MiB": header + strings.Repeat("x", 64<<20),
	} {
		if _, err := backup.Read("f", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
