package main

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mmcloughlin/avo/ir"
)

// Neither avo nor Go's assembler knows these instructions. Each goes through avo under its name, with
// tiles as numbers, and once registers are chosen spell encodes it.

func (g *generator) unknown(name string, reads, writes []op, operands ...op) {
	g.Instruction(&ir.Instruction{Opcode: name, Operands: operands, Inputs: reads, Outputs: writes})
}

func (g *generator) addPairProducts(operands ...op) {
	g.unknown("VDPBF16PS", operands, operands[2:], operands...)
}

// narrowed returns the nearest bfloat16 to each lane of low, and then of high.
func (g *generator) narrowed(low, high vector) vector {
	v := g.vector()
	g.unknown("VCVTNE2PS2BF16", []op{low, high}, []op{v}, low, high, v)
	return v
}

// prefetchToWrite also takes the line from the other cores, which a store would have to wait for.
func (g *generator) prefetchToWrite(line mem) { g.unknown("PREFETCHW", []op{line}, nil, line) }

func (g *generator) loadTileShapes(from mem) { g.unknown("LDTILECFG", []op{from}, nil, from, imm8(0)) }

// loadTile takes the index of rows for their stride, as do the next two.
func (g *generator) loadTile(tile int, rows mem) {
	g.unknown("TILELOADD", []op{rows}, nil, rows, imm8(tile))
}

// streamTile is for rows that should not displace others from the first-level cache.
func (g *generator) streamTile(tile int, rows mem) {
	g.unknown("TILELOADDT1", []op{rows}, nil, rows, imm8(tile))
}

func (g *generator) storeTile(tile int, rows mem) {
	g.unknown("TILESTORED", []op{rows}, nil, rows, imm8(tile))
}

func (g *generator) zeroTile(tile int) { g.unknown("TILEZERO", nil, nil, imm8(0), imm8(0), imm8(tile)) }

func (g *generator) releaseTiles() { g.unknown("TILERELEASE", nil, nil, imm8(0), imm8(0), imm8(0)) }

func (g *generator) addTileProducts(sum, a, b int) {
	g.unknown("TDPBF16PS", nil, nil, imm8(a), imm8(b), imm8(sum))
}

// The prefixes that VEX and EVEX imply.
const noPrefix, prefix66, prefixF3, prefixF2 = 0, 1, 2, 3

var encoders = map[string]func(operands []string) []byte{
	"VDPBF16PS":      onVectors(prefixF3, 0x52),
	"VCVTNE2PS2BF16": onVectors(prefixF2, 0x72),
	"LDTILECFG":      onTileMemory(noPrefix, 0x49),
	"TILELOADD":      onTileMemory(prefixF2, 0x4b),
	"TILELOADDT1":    onTileMemory(prefix66, 0x4b),
	"TILESTORED":     onTileMemory(prefixF3, 0x4b),
	"TILEZERO":       onTiles(prefixF2, 0x49),
	"TILERELEASE":    onTiles(noPrefix, 0x49),
	"TDPBF16PS":      onTiles(prefixF3, 0x5c),
	"PREFETCHW": func(operands []string) []byte {
		extensions, rest := encodeMemory(1, operands[0])
		return append([]byte{0x40 | extensions, 0x0f, 0x0d}, rest...)
	},
}

var (
	instruction = regexp.MustCompile(`(?m)^\t(\w+) +(.*)$`)
	memory      = regexp.MustCompile(`^(\d*)\((\w+)\)(?:\((\w+)\*(\d)\))?$`)
)

func spell(code []byte) []byte {
	return instruction.ReplaceAllFunc(code, func(line []byte) []byte {
		parts := instruction.FindStringSubmatch(string(line))
		encode, ok := encoders[parts[1]]
		if !ok {
			return line
		}
		var words []string
		for piece := range slices.Chunk(encode(strings.Split(parts[2], ", ")), 4) {
			if len(piece) == 4 {
				words = append(words, fmt.Sprintf("LONG $%#08x", binary.LittleEndian.Uint32(piece)))
				continue
			}
			for _, b := range piece {
				words = append(words, fmt.Sprintf("BYTE $%#02x", b))
			}
		}
		return fmt.Appendf(nil, "\t%s // %s %s", strings.Join(words, "; "), parts[1], parts[2])
	})
}

// number reads a displacement, or that of a vector register or an immediate. Nothing is 0.
func number(operand string) uint32 {
	n, _ := strconv.ParseUint(strings.TrimLeft(operand, "Z$"), 0, 32)
	return uint32(n)
}

// onVectors encodes EVEX.512.0F38.W0 with three registers.
func onVectors(prefix, opcode byte) func([]string) []byte {
	return func(operands []string) []byte {
		second, first, result := byte(number(operands[0])), byte(number(operands[1])), byte(number(operands[2]))
		inverted := func(register byte, bit int) byte { return ^register >> bit & 1 }
		p0 := inverted(result, 3)<<7 | inverted(second, 4)<<6 | inverted(second, 3)<<5 | inverted(result, 4)<<4 | 0b0010
		return []byte{0x62, p0, ^first&15<<3 | 0b100 | prefix, 0b100_0000 | inverted(first, 4)<<3, opcode, 0b1100_0000 | result&7<<3 | second&7}
	}
}

// onTiles encodes VEX.128.0F38.W0 with three tiles, of which those that the instruction lacks are 0.
func onTiles(prefix, opcode byte) func([]string) []byte {
	return func(operands []string) []byte {
		first, second, result := byte(number(operands[0])), byte(number(operands[1])), byte(number(operands[2]))
		return []byte{0xc4, 0xe2, ^second&15<<3 | prefix, opcode, 0b1100_0000 | result<<3 | first}
	}
}

// onTileMemory is onTiles for an address and a tile.
func onTileMemory(prefix, opcode byte) func([]string) []byte {
	return func(operands []string) []byte {
		extensions, rest := encodeMemory(byte(number(operands[1])), operands[0])
		return append([]byte{0xc4, 0xe2 ^ extensions<<5, 15<<3 | prefix, opcode}, rest...)
	}
}

// encodeMemory returns the bits X and B, and the bytes from ModRM on: always with a SIB byte and a long displacement.
func encodeMemory(register byte, operand string) (extensions byte, rest []byte) {
	parts, registers := memory.FindStringSubmatch(operand), strings.Fields("AX CX DX BX none BP SI DI R8 R9 R10 R11 R12 R13 R14 R15")
	base, index, scale := byte(slices.Index(registers, parts[2])), byte(4), byte(0)
	if parts[3] != "" {
		index, scale = byte(slices.Index(registers, parts[3])), byte(strings.Index("1248", parts[4]))
	}
	rest = []byte{0b10_000_100 | register<<3, scale<<6 | index&7<<3 | base&7}
	return index>>3<<1 | base>>3, binary.LittleEndian.AppendUint32(rest, number(parts[1]))
}
