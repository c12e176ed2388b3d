//go:build go1.18
// +build go1.18

package main

type box[T any] struct{ value T }

//go:noinline
func (b *box[T]) show() { dumpCaller() }

func init() { extras = append(extras, func() { new(box[int]).show() }) }
