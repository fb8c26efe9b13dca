// Gen writes the assembly of package largest.
package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	vectors     = 4
	vectorWords = 8
)

func main() {
	asm.ConstraintExpr("!noasm")
	asm.TEXT("maskedAVX2", asm.NOSPLIT, "func(words *uint32, n int, mask uint32) uint32")
	words, n := asm.Load(asm.Param("words"), asm.GP64()), asm.Load(asm.Param("n"), asm.GP64())
	mask := asm.YMM()
	asm.VMOVD(asm.Load(asm.Param("mask"), asm.GP32()), mask.AsX())
	asm.VPBROADCASTD(mask.AsX(), mask)
	var largest [vectors]reg.VecVirtual
	for i := range largest {
		largest[i] = asm.YMM()
		asm.VPXOR(largest[i], largest[i], largest[i])
	}

	asm.Comment("From the end, which was written last and is the likeliest to be in cache.")
	asm.Label("loop")
	for i := range largest {
		masked := asm.YMM()
		asm.VPAND(operand.Mem{Base: words, Index: n, Scale: 4, Disp: -4 * vectorWords * (i + 1)}, mask, masked)
		asm.VPMAXUD(masked, largest[i], largest[i])
	}
	asm.SUBQ(operand.U8(vectors*vectorWords), n)
	asm.JNZ(operand.LabelRef("loop"))

	for _, other := range largest[1:] {
		asm.VPMAXUD(other, largest[0], largest[0])
	}
	all, half := largest[0].AsX(), asm.XMM()
	asm.VEXTRACTI128(operand.U8(1), largest[0], half)
	asm.VPMAXUD(half, all, all)
	for _, bytes := range []uint8{8, 4} {
		asm.VPSRLDQ(operand.U8(bytes), all, half)
		asm.VPMAXUD(half, all, all)
	}
	result := asm.GP32()
	asm.VMOVD(all, result)
	asm.Store(result, asm.ReturnIndex(0))
	asm.VZEROUPPER()
	asm.RET()
	asm.Generate()
}
