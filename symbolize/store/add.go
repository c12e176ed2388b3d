package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
)

// Add indexes the file of size bytes in r, such as an upload, and returns the
// identities that it has stored: one for each slice of a universal file. It opens
// the file with opts and [objfile.NoSearch].
//
// The error is nil only if each has an entry that is at least as good in the
// [SharedBucket], or without one in the [Cache]. [Store.IndexOf] then finds it by
// the [IdentityKey] of any one of its IDs, with no opener: here at once, and in
// other stores after about [RetryAfter]. A PE file without a time stamp is not
// found by its code ID, nor an ELF file without a build ID by its debug ID, since
// other builds share those.
//
// A [Module] answers from the entry only while it cannot open a file of its own.
// One that opens a stripped binary needs a finder for the debug file.
//
// An error that matches [debugfind.ErrTryAgain] is the bucket's, and one that
// matches [fs.ErrInvalid] means that the file has no usable ID.
func (s *Store) Add(ctx context.Context, r io.ReaderAt, size int64, opts ...objfile.Option) (added []debugfind.Identity, err error) {
	switch {
	case s.life.Err() != nil:
		return nil, fs.ErrClosed
	case s.cache.dir == "":
		return nil, errors.New("the store has neither a cache nor a bucket")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()

	found := &debugfind.File{Reader: io.NewSectionReader(r, 0, size), Size: size} // which hides r's Close
	opts = append(slices.Clip(opts), objfile.NoSearch())
	ids, failure := objfile.IdentifyReader(found.Reader, size, opts...)
	for _, id := range ids {
		if id.Format == "ELF" && len(id.BuildID) == 0 {
			id.BreakpadID = "" // a hash of the first page of code, which Go's programs all but share
		}
		err := s.addSlice(ctx, found, id, opts)
		if err == nil {
			added = append(added, id)
		}
		failure = cmp.Or(failure, err)
	}
	return added, failure
}

// keysOf returns a key for each ID of a file, with that of its entries first.
func keysOf(id debugfind.Identity) (keys []Key) {
	if id.Format == "PE" && strings.HasPrefix(id.CodeID, "00000000") {
		id.CodeID = ""
	}
	for _, one := range []debugfind.Identity{
		{BuildID: id.BuildID}, {GoBuildID: id.GoBuildID}, {BreakpadID: id.DebugID()}, {CodeID: id.CodeID}, {FileHash: id.FileHash},
	} {
		if key := IdentityKey(one); key != (Key{}) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *Store) addSlice(ctx context.Context, found *debugfind.File, id debugfind.Identity, opts []objfile.Option) error {
	keys := keysOf(id)
	if len(keys) == 0 || !isCacheID(keys[0].cacheID()) {
		return fmt.Errorf("the file has no ID of 1 to %d bytes to be found by: %w", maxBuildID, fs.ErrInvalid)
	}
	source, err := objfile.OpenFound(found, id, opts...)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := s.addEntry(ctx, keys[0].cacheID(), source); err != nil {
		return err
	}
	err = s.writeAliases(ctx, keys[1:], keys[0].cacheID())
	if err == nil && s.bucket == nil {
		s.cache.sync()
	}
	for _, key := range keys {
		s.drop(key, true)
		s.forgottenCount(key).Add(1)
	}
	return err
}

func (s *Store) addEntry(ctx context.Context, id string, source *objfile.File) error {
	select {
	case s.indexSlots <- struct{}{}:
		defer func() { <-s.indexSlots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	s.track(source)
	defer s.untrack(source)
	q := assess(ctx, source)
	if err := ctx.Err(); err != nil {
		return err
	}
	q.stamp = rand.Uint32() // nothing tells an upload from a damaged copy that came before
	if source.Format() == "GSYM" {
		q.problems++ // it lacks the layout, so it must give way to the file that it was made from
	}
	if source.Format() == "Breakpad" {
		q.rank = rankOfBreakpad(under(ctx, source), q.rank)
	}
	if s.bucket != nil {
		if has, err := s.bucket.has(ctx, id, q); has || err != nil {
			return err
		}
	}
	made, err := s.build(ctx, id, source, q)
	if err != nil {
		return err
	}
	defer made.Close()
	if s.bucket == nil {
		return nil
	}
	return s.bucket.share(ctx, id, made)
}
