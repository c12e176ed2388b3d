package section

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/symbolize"
)

func TestOnlyMemoryAndFilesEndEarly(t *testing.T) {
	for _, failure := range []error{io.EOF, io.ErrUnexpectedEOF, fmt.Errorf("GET: %w", io.EOF), fmt.Errorf("GET: %w", io.ErrUnexpectedEOF)} {
		if _, err := claiming(&disk{err: failure}, 10).All(); err == nil || symbolize.IsPermanent(err) {
			t.Errorf("%v gave %v", failure, err)
		}
	}
	if _, err := claiming(strings.NewReader("short"), 10).All(); !isDamage(err, "cut short") {
		t.Errorf("got %v, want damage", err)
	}
}

type readerFunc func(p []byte, offset int64) (int, error)

func (f readerFunc) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }

func TestLongReadGoesOnAfterEachDeadline(t *testing.T) {
	data, account := noise(rand.New(rand.NewPCG(3, 4)), 10*pieceSize, 200), budget.New(0, 0)
	var cancel func()
	var fetched int
	s := claiming(NewReader(readerFunc(func(p []byte, offset int64) (int, error) {
		cancel()
		fetched += len(p)
		return copy(p, data[offset:]), nil
	}), account), int64(len(data)))
	for try := 1; ; try++ {
		var w Window
		w.Context, cancel = context.WithCancel(t.Context())
		got, err := w.Read(s, 0, s.Size, 0)
		cancel()
		if fetched != try*pieceSize {
			t.Fatalf("%d tries fetched %d bytes", try, fetched)
		}
		if err == context.Canceled {
			continue
		}
		if !bytes.Equal(got, data) || account.Borrowed() != 0 {
			t.Errorf("got %d bytes and %v, with %d still borrowed", len(got), err, account.Borrowed())
		}
		return
	}
}
