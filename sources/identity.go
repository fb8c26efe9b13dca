package sources

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gopipe/gopipe/pipe"
)

// identify returns the identity of a source that is made from parts in the way that how describes.
// It is empty if a part has none.
func identify(how string, parts ...pipe.Source) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", how)
	for _, part := range parts {
		identified, ok := part.(pipe.Identified)
		if !ok || identified.Identity() == "" {
			return ""
		}
		fmt.Fprintf(hash, "%q", identified.Identity())
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func identifyFile(path string, options Options) string {
	path, pathErr := filepath.Abs(path)
	info, statErr := os.Stat(path)
	options.Memory = 0
	settings, jsonErr := json.Marshal(options)
	if pathErr != nil || statErr != nil || jsonErr != nil {
		return ""
	}
	return identify(fmt.Sprintf("%q %d %d %s", path, info.Size(), info.ModTime().UnixNano(), settings))
}

func unidentified() string { return "" }
