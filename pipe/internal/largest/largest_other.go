//go:build !amd64 || noasm

package largest

// Masked returns the largest word&mask, or 0 for no words.
func Masked(words []uint32, mask uint32) uint32 { return plain(words, mask) }
