package store

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"time"

	"github.com/symkit/symkit/internal/atomicfile"
	"github.com/symkit/symkit/internal/regular"
)

// An alias leads from one of a build's IDs to the one that names its entries. It
// does not lead to an entry, since a better one may come from a file that lacks
// this ID, as a PDB lacks the code ID.
const (
	aliasMagic   = "SYMKITID"
	maxAliasSize = int64(len(aliasMagic) + maxBuildID + sumSize)
)

func encodeAlias(id, target string) []byte { return appendSum(id, []byte(aliasMagic+target)) }

// decodeAlias returns "" for one that is damaged.
func decodeAlias(id string, data []byte) (target string) {
	data, isSound := cutSum(id, data)
	if rest, ok := bytes.CutPrefix(data, []byte(aliasMagic)); ok && isSound {
		return string(rest)
	}
	return ""
}

// readAlias returns "" if there is none.
func (c *cache) readAlias(id string) (target string) {
	f, _, err := regular.Open(c.path(id, aliasSuffix))
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, maxAliasSize)) // a part fails the checksum
	now := time.Now()
	os.Chtimes(c.path(id, aliasSuffix), now, now)
	return decodeAlias(id, data)
}

func (t *tier) readAlias(ctx context.Context, id string) (target string, err error) {
	name := objectName(id, aliasSuffix)
	data, err := t.get(ctx, name, 0, maxAliasSize)
	if target = decodeAlias(id, data); err == nil && target == "" {
		err = damagedObject(name, 0, "wrong checksum")
	}
	return target, err
}

// writeAliases makes each of keys lead to target, in the folder and in the bucket.
func (s *Store) writeAliases(ctx context.Context, keys []Key, target string) error {
	if err := s.cache.create(); err != nil {
		return err
	}
	var writes []func() error
	for _, key := range keys {
		id := key.cacheID()
		data := encodeAlias(id, target)
		writes = append(writes, func() error {
			defer s.cache.lock(ctx, id)() // or another's tidying would take the temporary file
			err := atomicfile.Replace(s.cache.path(id, aliasSuffix), 0o666, func(f *os.File) error {
				_, err := f.Write(data)
				return err
			})
			if s.bucket == nil {
				return err
			}
			return s.bucket.put(ctx, objectName(id, aliasSuffix), io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
		})
	}
	return cmp.Or(together(writes...)...)
}
