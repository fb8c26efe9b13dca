package checkpoint

import (
	"encoding/json"
	"strings"
)

// File is the content of one file, in pieces.
type File [][]byte

// JSON returns value as a file that people can read.
func JSON(value any) (File, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	return File{[]byte(text.String())}, err
}
