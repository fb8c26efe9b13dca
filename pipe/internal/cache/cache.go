// Package cache keeps the results of slow passes over data in files.
// Nothing depends on it: a missing, damaged or unwritable file only costs the pass.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

func path(dir, key string) string {
	name := sha256.Sum256([]byte(key))
	return filepath.Join(dir, hex.EncodeToString(name[:16])+".pass")
}

// Load returns the value stored under key, if it is there and whole.
func Load[T any](dir, key string) (value T, ok bool) {
	content, err := os.ReadFile(path(dir, key))
	if err != nil || len(content) < sha256.Size {
		return value, false
	}
	body := content[sha256.Size:]
	if sha256.Sum256(body) != [sha256.Size]byte(content) {
		return value, false
	}
	err = gob.NewDecoder(bytes.NewReader(body)).Decode(&value)
	return value, err == nil
}

// Store saves value under key. Several processes may do so at once.
func Store(dir, key string, value any) error {
	content := bytes.NewBuffer(make([]byte, sha256.Size))
	if err := gob.NewEncoder(content).Encode(value); err != nil {
		return err
	}
	sum := sha256.Sum256(content.Bytes()[sha256.Size:])
	copy(content.Bytes(), sum[:])
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path(dir, key), content.Bytes(), 0o600)
}
