package inflate

import (
	"io"

	"github.com/klauspost/compress/zstd"
)

const maxZstdWindow = 128 << 20 // as the zstd command allows by default

type zstdStream struct {
	source  io.Reader
	decoder *zstd.Decoder
	output  []byte
}

func (z *zstdStream) next(n int) (_ []byte, err error) {
	if z.decoder == nil {
		// With a concurrency of 1 it starts no goroutine and needs no closing.
		z.decoder, err = zstd.NewReader(z.source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		z.output = make([]byte, n)
	}
	n, err = io.ReadFull(z.decoder, z.output[:n])
	return z.output[:n], err
}
