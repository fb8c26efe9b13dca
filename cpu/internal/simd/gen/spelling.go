package main

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Neither avo nor Go's assembler knows VDPBF16PS and PREFETCHW. An instruction with the same
// operands stands in for each until registers are chosen and spell encodes it.

func (g *generator) addPairProducts(operands ...op) { g.VPDPWSSD(operands...) }

// prefetchToWrite also takes the line from the other cores, which a store would have to wait for.
func (g *generator) prefetchToWrite(line mem) { g.PREFETCHNTA(line) }

var (
	pairProducts = regexp.MustCompile(`VPDPWSSD +Z(\d+), Z(\d+), Z(\d+)`)
	prefetchW    = regexp.MustCompile(`PREFETCHNTA +(\d*)\((\w+)\)(?:\((\w+)\*(\d)\))?`)
)

func spell(code []byte) []byte {
	for pattern, encode := range map[*regexp.Regexp]func([]string) string{pairProducts: spellPairProducts, prefetchW: spellPrefetchW} {
		code = pattern.ReplaceAllFunc(code, func(instruction []byte) []byte {
			return []byte(encode(pattern.FindStringSubmatch(string(instruction))[1:]))
		})
	}
	return code
}

func number(digits string) uint32 {
	n, _ := strconv.Atoi(digits)
	return uint32(n)
}

// spellPairProducts encodes EVEX.512.F3.0F38.W0 52 /r.
func spellPairProducts(operands []string) string {
	second, first, sum := number(operands[0]), number(operands[1]), number(operands[2])
	inverted := func(register uint32, bit int) uint32 { return ^register >> bit & 1 }
	p0 := inverted(sum, 3)<<7 | inverted(second, 4)<<6 | inverted(second, 3)<<5 | inverted(sum, 4)<<4 | 0b0010
	p1 := ^first&15<<3 | 0b110
	p2 := 0b100_0000 | inverted(first, 4)<<3
	modRM := 0b1100_0000 | sum&7<<3 | second&7
	return fmt.Sprintf("LONG $%#08x; WORD $%#04x // VDPBF16PS Z%d, Z%d, Z%d", 0x62|p0<<8|p1<<16|p2<<24, 0x52|modRM<<8, second, first, sum)
}

// spellPrefetchW encodes 0F 0D /1, always with a SIB byte and a long displacement.
func spellPrefetchW(operands []string) string {
	registers := strings.Fields("AX CX DX BX none BP SI DI R8 R9 R10 R11 R12 R13 R14 R15")
	base, index, scale := byte(slices.Index(registers, operands[1])), byte(4), byte(0)
	if operands[2] != "" {
		index, scale = byte(slices.Index(registers, operands[2])), byte(strings.Index("1248", operands[3]))
	}
	head := []byte{0x40 | index>>3<<1 | base>>3, 0x0f, 0x0d, 0b10_001_100}
	return fmt.Sprintf("LONG $%#08x; BYTE $%#02x; LONG $%d // PREFETCHW", binary.LittleEndian.Uint32(head), scale<<6|index&7<<3|base&7, number(operands[0]))
}
