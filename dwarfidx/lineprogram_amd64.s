//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// STEP takes the byte at SI+i. CX is the state times 4, X0 has the registers, and
// DI is the slot for the next row.
#define STEP(i) \
	MOVBLZX i(SI), AX                         \
	SHLL    $8, AX                            \
	ADDQ    R8, AX                            \
	MOVOU   opcodeTable_kept(R8)(CX*4), X1    \
	MOVOU   (AX)(CX*4), X2                    \
	PAND    X1, X0                            \
	PADDQ   X2, X0                            \
	MOVOU   X0, (DI)                          \
	MOVBLZX (registers_fields+6)(AX)(CX*4), DX \
	ADDQ    DX, DI                            \
	MOVQ    transitions_next(AX), DX          \
	SHRQ    CX, DX                            \
	ANDL    $60, DX                           \
	MOVL    DX, CX

// func runAutomaton(t *opcodeTable, program []byte, sums, fields uint64, rows *[maxRun]registers) (count int)
TEXT ·runAutomaton(SB), NOSPLIT, $0-64
	MOVQ       t+0(FP), R8
	MOVQ       program_base+8(FP), SI
	MOVQ       program_len+16(FP), BX
	MOVQ       sums+32(FP), X0
	MOVQ       fields+40(FP), X1
	PUNPCKLQDQ X1, X0
	MOVQ       rows+48(FP), DI
	XORL       CX, CX

	// Once it has given up, the automaton makes no more rows, so it may run on a little.
eight:
	CMPQ BX, $8
	JLT  one
	STEP(0)
	STEP(1)
	STEP(2)
	STEP(3)
	STEP(4)
	STEP(5)
	STEP(6)
	STEP(7)
	ADDQ $8, SI
	SUBQ $8, BX
	CMPL CX, $(4*const_gaveUp)
	JNE  eight
	JMP  done

one:
	TESTQ BX, BX
	JZ    done
	STEP(0)
	INCQ  SI
	DECQ  BX
	JMP   one

done:
	SUBQ rows+48(FP), DI
	SHRQ $4, DI
	MOVQ DI, count+56(FP)
	RET
