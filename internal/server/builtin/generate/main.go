// Command generate records the built-in kinds of a real kube-apiserver, and the objects that it starts with, for the fake to serve.
package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"

	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

func main() {
	output := flag.String("o", "api.json.gz", "the file to write")
	objects := flag.String("objects", "objects", "the folder to write the objects to")
	flag.Parse()
	if err := run(context.Background(), *output, *objects); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, output, objects string) error {
	server, err := testserver.Launch(ctx, testserver.Options{})
	if err != nil {
		return err
	}
	defer server.Stop()
	api, err := record(ctx, server.Config())
	if err != nil {
		return err
	}
	if err := recordObjects(ctx, server.Config(), api, objects); err != nil {
		return err
	}
	var file bytes.Buffer
	compressor, err := gzip.NewWriterLevel(&file, gzip.BestCompression)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(compressor).Encode(api); err != nil {
		return err
	}
	if err := compressor.Close(); err != nil {
		return err
	}
	return os.WriteFile(output, file.Bytes(), 0o644)
}
