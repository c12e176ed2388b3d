//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// R8 is the stream, R9 its bits, SI and DI the input and output, and AX the next
// entry of the table. Only the low six bits of R10 count the valid bits, so that a
// whole entry can be subtracted from it.

#define REFILL \
	SHLXQ R10, (SI), CX \
	ORQ   CX, R9        \
	ANDNL R14, R10, CX  \
	SHRL  $3, CX        \
	ADDQ  CX, SI        \
	ORL   $56, R10

#define CONSUME(entry) \
	SHRXQ entry, R9, R9 \
	SUBL  entry, R10

#define LOOKUP \
	MOVL R9, AX                           \
	ANDL $((1<<const_symbolBits)-1), AX   \
	MOVL zlibStream_symbols(R8)(AX*4), AX

#define LITERAL(i) \
	CONSUME(AX)    \
	SHRL $16, AX   \
	MOVB AX, i(DI) \
	LOOKUP

// VALUE consumes the entry in AX, and puts its base and extra bits into to.
#define VALUE(to) \
	BZHIQ AX, R9, to \
	CONSUME(AX)      \
	RORXL $8, AX, CX \
	SHRXL CX, to, to \
	SHRL  $16, AX    \
	ADDL  AX, to

// SUBINDEX turns the entry in AX into an index in its subtable, in DX.
#define SUBINDEX(width, size) \
	RORXQ $width, R9, DX \
	RORXL $8, AX, CX     \
	ANDL  $15, CX        \
	BZHIL CX, DX, DX     \
	SHRL  $16, AX        \
	ADDL  AX, DX         \
	ANDL  $(size-1), DX

// func decodeWithBMI2(z *zlibStream, inLimit, outLimit uint) (badDistance bool)
TEXT ·decodeWithBMI2(SB), NOSPLIT, $0-25
	MOVQ z+0(FP), R8
	MOVQ zlibStream_bits(R8), R9
	MOVQ zlibStream_count(R8), R10
	LEAQ zlibStream_input(R8), SI
	MOVQ inLimit+8(FP), R11
	ADDQ SI, R11
	ADDQ zlibStream_in(R8), SI
	LEAQ zlibStream_output(R8), R13
	MOVQ outLimit+16(FP), R12
	ADDQ R13, R12
	MOVQ zlibStream_out(R8), DI
	ADDQ R13, DI
	MOVL $56, R14
	MOVB $0, badDistance+24(FP)

	REFILL
	LOOKUP

	// Each round begins with 56 bits. That is enough for four literals or for a match,
	// and for looking up the entry after them.
	PCALIGN $32
round:
	CMPQ  SI, R11
	JCC   done
	CMPQ  DI, R12
	JCC   done
	TESTW AX, AX
	JPL   length
	LITERAL(0)
	TESTW AX, AX
	JPL   after1
	LITERAL(1)
	TESTW AX, AX
	JPL   after2
	LITERAL(2)
	TESTW AX, AX
	JPL   after3
	LITERAL(3)
	ADDQ  $4, DI
	REFILL
	JMP   round

after3:
	INCQ DI

after2:
	INCQ DI

after1:
	INCQ DI
	REFILL

length:
	TESTL $(const_isSubtable|const_isEndOfBlock|const_isInvalid), AX
	JNZ   rareSymbol

match:
	VALUE(BX)
	MOVBLZX R9, AX
	MOVL    zlibStream_distances(R8)(AX*4), AX
	TESTL   $(const_isSubtable|const_isInvalid), AX
	JNZ     rareDistance

distance:
	VALUE(DX)
	LOOKUP
	REFILL
	MOVQ DI, CX
	SUBQ DX, CX
	CMPQ CX, R13
	JLT  tooFar
	CMPL BX, $16
	JHI  long
	CMPL DX, BX
	JCS  overlap

	// Copying a little too much is harmless: later output overwrites it.
	MOVOU (CX), X0
	MOVOU X0, (DI)
	ADDQ  BX, DI
	JMP   round

long:
	CMPL DX, $16
	JCS  overlap
	ADDQ DI, BX

copy16:
	MOVOU (CX), X0
	MOVOU X0, (DI)
	MOVOU 16(CX), X0
	MOVOU X0, 16(DI)
	ADDQ  $32, CX
	ADDQ  $32, DI
	CMPQ  DI, BX
	JCS   copy16
	MOVQ  BX, DI
	JMP   round

	// Each copy gets as many bytes right as the distance, which can then be doubled.
overlap:
	ADDQ DI, BX

doubling:
	MOVOU (CX), X0
	MOVOU X0, (DI)
	ADDQ  DX, DI
	ADDL  DX, DX
	CMPQ  DI, BX
	JCC   copied
	CMPL  DX, $16
	JCS   doubling
	JMP   copy16

copied:
	MOVQ BX, DI
	JMP  round

	// The end of a block and invalid codes are left to the caller, unconsumed.
rareSymbol:
	TESTL $const_isSubtable, AX
	JZ    done
	SUBINDEX(const_symbolBits, const_symbolTableSize)
	MOVL  zlibStream_symbols(R8)(DX*4), AX
	TESTL $(const_isEndOfBlock|const_isInvalid), AX
	JNZ   done
	SHRQ  $const_symbolBits, R9
	SUBL  $const_symbolBits, R10
	TESTW AX, AX
	JMI   rareLiteral
	REFILL
	JMP   match

rareLiteral:
	LITERAL(0)
	INCQ DI
	REFILL
	JMP  round

rareDistance:
	TESTL $const_isInvalid, AX
	JNZ   tooFar
	SUBINDEX(const_distanceBits, const_distanceTableSize)
	MOVL  zlibStream_distances(R8)(DX*4), AX
	SHRQ  $const_distanceBits, R9
	SUBL  $const_distanceBits, R10
	TESTL $const_isInvalid, AX
	JZ    distance

tooFar:
	MOVB $1, badDistance+24(FP)

done:
	MOVQ R9, zlibStream_bits(R8)
	ANDL $63, R10
	MOVQ R10, zlibStream_count(R8)
	LEAQ zlibStream_input(R8), AX
	SUBQ AX, SI
	MOVQ SI, zlibStream_in(R8)
	SUBQ R13, DI
	MOVQ DI, zlibStream_out(R8)
	RET

DATA weights<>+0(SB)/8, $0x191a1b1c1d1e1f20
DATA weights<>+8(SB)/8, $0x1112131415161718
DATA weights<>+16(SB)/8, $0x090a0b0c0d0e0f10
DATA weights<>+24(SB)/8, $0x0102030405060708
GLOBL weights<>(SB), RODATA|NOPTR, $32

#define TOTAL(y, x, to) \
	VEXTRACTI128 $1, y, X0    \
	VPADDD       X0, x, x     \
	VPHADDD      x, x, x      \
	VPHADDD      x, x, x      \
	VMOVD        x, to

// func sumWithAVX2(p []byte) (plain, weighted uint32)
TEXT ·sumWithAVX2(SB), NOSPLIT, $0-32
	MOVQ     p_base+0(FP), SI
	MOVQ     p_len+8(FP), CX
	VMOVDQU  weights<>(SB), Y7
	VPCMPEQW Y6, Y6, Y6
	VPSRLW   $15, Y6, Y6         // ones
	VPXOR    Y5, Y5, Y5
	VPXOR    Y1, Y1, Y1          // the plain sum
	VPXOR    Y2, Y2, Y2          // weighted within each block
	VPXOR    Y3, Y3, Y3          // the plain sums before each block

block:
	VMOVDQU    (SI), Y0
	VPADDD     Y1, Y3, Y3
	VPSADBW    Y5, Y0, Y4
	VPADDD     Y4, Y1, Y1
	VPMADDUBSW Y7, Y0, Y0
	VPMADDWD   Y6, Y0, Y0
	VPADDD     Y0, Y2, Y2
	ADDQ       $32, SI
	SUBQ       $32, CX
	JGT        block
	VPSLLD     $5, Y3, Y3
	VPADDD     Y3, Y2, Y2
	TOTAL(Y1, X1, AX)
	TOTAL(Y2, X2, BX)
	VZEROUPPER
	MOVL       AX, plain+24(FP)
	MOVL       BX, weighted+28(FP)
	RET
