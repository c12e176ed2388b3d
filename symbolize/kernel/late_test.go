package kernel_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/kernel"
)

func TestRefreshLooksForAMissingVmlinuxAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		searches := 0
		finder := debugfind.FinderFunc(func(_ context.Context, req debugfind.Request) (*debugfind.File, error) {
			searches++
			if searches == 1 || req.Name != "vmlinux" {
				return nil, errors.New("offline")
			}
			data := fixture.Read(t, vmlinux)
			return &debugfind.File{Reader: bytes.NewReader(data), Size: int64(len(data)), Path: "served"}, nil
		})
		k := open(t, newRoot(t), kernel.Finders(finder))
		k.Info()
		k.Refresh()
		if info := k.Info(); searches != 1 || len(info.Problems) != 1 || !errors.Is(info.Problems[0], debugfind.ErrTryAgain) {
			t.Errorf("got %+v after %d searches", info, searches)
		}
		time.Sleep(time.Minute)
		k.Refresh()
		checkCore(t, k)
	})
}
