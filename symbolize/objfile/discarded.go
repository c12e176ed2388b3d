package objfile

import (
	"context"
	"errors"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/symtab"
)

// A codeJudge tells live code from discarded by the sections and symbols of a linked file.
type codeJudge struct {
	file     *File
	entry    uint64                 // of the program
	sections func() *rangetab.Table // of code
}

// judge serves [dwarfidx.DiscardedCode].
func (j *codeJudge) judge(ctx context.Context, start, end uint64, function *dwarfidx.Function) (dwarfidx.Verdict, error) {
	var at symbolsAt
	err := j.file.aliases(ctx, start, func(symbol symtab.Symbol) bool {
		at.add(symbol, end, function)
		return true
	})
	switch {
	case err != nil:
		return dwarfidx.Unknown, err
	case start == 0 && function != nil && !at.hasName && (at.hasSized || j.hasSymbolTable(ctx)):
		// Among all that were discarded, one may well have the right size.
		return dwarfidx.Discarded, nil
	case at.hasSize, at.hasName && function.Name != "" && !function.IsShort:
		return dwarfidx.Kept, nil
	case at.hasSized && function != nil && !at.hasName:
		return dwarfidx.Discarded, nil
	}
	if j.sections().Find(start) == rangetab.None || j.sections().Find(end-1) == rangetab.None {
		return dwarfidx.Discarded, nil
	}
	first, err := j.sizedAround(ctx, start)
	if err != nil {
		return dwarfidx.Unknown, err
	}
	last, err := j.sizedAround(ctx, end-1)
	switch {
	case err != nil:
		return dwarfidx.Unknown, err
	case first.Size > 0 && !at.hasCode && (first.Addr < start || first.Kind == symtab.Data && function != nil):
		return dwarfidx.Discarded, nil
	case last.Size > 0 && last.Addr+last.Size > end && !at.hasName:
		return dwarfidx.Discarded, nil
	case function != nil && start < j.entry && j.entry < end && !at.hasName:
		return dwarfidx.Discarded, nil
	case at.hasCode && last.Size > 0:
		return dwarfidx.Kept, nil
	}
	return dwarfidx.Unknown, nil
}

func (j *codeJudge) hasSymbolTable(ctx context.Context) bool {
	_, err := j.file.static(ctx)
	return err == nil
}

// symbolsAt sums up the symbols at the start of a range.
type symbolsAt struct {
	hasCode  bool
	hasSized bool // whether any is code with a size
	hasSize  bool // whether any ends where the range does
	hasName  bool // whether any could be that of the function
}

func (a *symbolsAt) add(symbol symtab.Symbol, end uint64, function *dwarfidx.Function) {
	if symbol.Kind == symtab.Data {
		return
	}
	a.hasCode = true
	a.hasSized = a.hasSized || symbol.Size > 0
	a.hasSize = a.hasSize || symbol.Addr+symbol.Size == end
	switch {
	case function == nil:
	case function.IsShort || function.Name == "":
		a.hasName = a.hasName || containsFold(symbol.Name, stemOf(function.Name)) || isVariant(symbol.Name, function.Name)
	default:
		a.hasName = a.hasName || isVariant(symbol.Name, function.Name)
	}
}

// sizedAround returns the symbol that covers addr. Its size is 0 if there is none.
func (j *codeJudge) sizedAround(ctx context.Context, addr uint64) (symtab.Symbol, error) {
	table, err := j.file.fullestTable(ctx)
	var symbol symtab.Symbol
	if err == nil {
		symbol, err = table.ByAddr(addr)
	}
	if isFinal(err) && !errors.Is(err, symbolize.ErrBudget) {
		return symtab.Symbol{}, nil
	}
	return symbol, err
}
