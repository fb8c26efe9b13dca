// Package lines reads small text files, such as vocabularies and tag lists, as people save them.
package lines

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MostBytes bounds a file's text, which is held in memory.
const MostBytes = 1 << 30

// Parse reads the file at path, plain or gzip, and hands its text to parse. Errors name the file.
func Parse[T any](path string, parse func(text string) (T, error)) (result T, err error) {
	file, err := os.Open(path)
	if err != nil {
		return result, fmt.Errorf("%w: check the path", err)
	}
	defer file.Close()
	content, err := readAll(file)
	text := ""
	if err == nil {
		text, err = Decode(content)
	}
	if err == nil {
		result, err = parse(text)
	}
	if err != nil {
		return result, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}

func readAll(r io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, MostBytes+1))
	if len(content) > MostBytes {
		return nil, fmt.Errorf("it holds more than %d bytes, too many for a list: check the path", MostBytes)
	}
	return content, err
}

// Decode returns a file's text in UTF-8, with "\n" ending its lines.
func Decode(content []byte) (string, error) {
	if bytes.HasPrefix(content, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(bytes.NewReader(content))
		if err == nil {
			content, err = readAll(unzipped)
		}
		if err != nil {
			return "", fmt.Errorf("the gzip file is truncated or corrupt (%w): fetch it again", err)
		}
	}
	if bytes.HasPrefix(content, []byte{0xff, 0xfe}) || bytes.HasPrefix(content, []byte{0xfe, 0xff}) {
		odd := len(content)%2 != 0
		var err error
		if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil || odd {
			return "", errors.New("the UTF-16 text is truncated or corrupt: save it again")
		}
	}
	text := strings.TrimPrefix(string(content), "\ufeff")
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	if strings.HasPrefix(text, "version https://git-lfs") {
		return "", errors.New("it is a Git LFS pointer: run git lfs pull")
	}
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", fmt.Errorf("line %d is not UTF-8 text: save the file as UTF-8", number)
		}
	}
	return text, nil
}
