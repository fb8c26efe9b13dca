//go:build !noasm

package largest

import "golang.org/x/sys/cpu"

const blockWords = 32

// Masked returns the largest word&mask, or 0 for no words.
func Masked(words []uint32, mask uint32) uint32 {
	whole := len(words) / blockWords * blockWords
	if whole == 0 || !cpu.X86.HasAVX2 {
		return plain(words, mask)
	}
	return max(maskedAVX2(&words[0], whole, mask), plain(words[whole:], mask))
}

//go:noescape
func maskedAVX2(words *uint32, n int, mask uint32) uint32
