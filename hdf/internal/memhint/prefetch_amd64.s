//go:build !noasm

#include "textflag.h"

// func Prefetch(data []byte, extents []Extent)
TEXT ·Prefetch(SB), NOSPLIT, $0-48
	MOVQ data_base+0(FP), AX
	MOVQ extents_base+24(FP), SI
	MOVQ extents_len+32(FP), CX

next:
	DECQ       CX
	JL         done
	MOVQ       (SI), DX
	MOVQ       8(SI), BX
	PREFETCHT0 (AX)(DX*1)
	PREFETCHT0 -1(AX)(BX*1)
	ADDQ       $16, SI
	JMP        next

done:
	RET
