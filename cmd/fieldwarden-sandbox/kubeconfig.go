package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// stampFormat is the first line of the file. Its digest is of the rest, so a file to which
// someone has added a cluster of their own no longer counts as the sandbox's.
const stampFormat = "# fieldwarden-sandbox v1 sha256:%x\n"

// maxKubeconfigBytes is far more than the sandbox writes.
const maxKubeconfigBytes = 1 << 20

type kubeconfigFile struct {
	path    string
	written []byte
}

func stamp(body []byte) []byte {
	return append(fmt.Appendf(nil, stampFormat, sha256.Sum256(body)), body...)
}

// removeStale makes way, if what is at the path is an earlier sandbox's file and unchanged.
func (k *kubeconfigFile) removeStale() error {
	info, err := os.Lstat(k.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Size() > maxKubeconfigBytes {
		return k.notOurs()
	}
	text, err := os.ReadFile(k.path)
	if err != nil {
		return err
	}
	// An empty file is what mktemp leaves, and holds nothing to lose.
	if _, body, _ := bytes.Cut(text, []byte("\n")); len(text) > 0 && !bytes.Equal(text, stamp(body)) {
		return k.notOurs()
	}
	return os.Remove(k.path)
}

func (k *kubeconfigFile) notOurs() error {
	return fmt.Errorf("%s exists, and the sandbox did not write it or it has been edited since: name another file, or remove it", k.path)
}

// create makes the file appear whole, with mode 0600, and only if the path is still free.
func (k *kubeconfigFile) create(config clientcmdapi.Config) error {
	body, err := clientcmd.Write(config)
	if err != nil {
		return err
	}
	k.written = stamp(body)
	if err := os.MkdirAll(filepath.Dir(k.path), 0o700); err != nil {
		return fmt.Errorf("writing %s: %w", k.path, err)
	}
	draft, err := os.CreateTemp(filepath.Dir(k.path), ".sandbox-*")
	if err != nil {
		return fmt.Errorf("writing %s: %w", k.path, err)
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	if err := k.writeTo(draft); err != nil {
		return err
	}
	if os.Link(draft.Name(), k.path) == nil {
		return nil
	}
	// Either the path is taken or the file system has no hard links.
	file, err := os.OpenFile(k.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return k.notOurs()
	}
	if err != nil {
		return err
	}
	return k.writeTo(file)
}

func (k *kubeconfigFile) writeTo(file *os.File) error {
	_, err := file.Write(k.written)
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", k.path, err)
	}
	return nil
}

// remove leaves a file that has been edited, or that a later sandbox wrote.
func (k *kubeconfigFile) remove() error {
	if text, err := os.ReadFile(k.path); err == nil && bytes.Equal(text, k.written) {
		return os.Remove(k.path)
	}
	return nil
}
