package store

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/symkit/symkit/internal/parallel"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
)

// A Bucket is object storage, such as S3 or GCS. Its methods are called from up
// to 64 goroutines for each batch. Names have only letters, digits and dots.
type Bucket interface {
	// Get reads length bytes of an object from offset on, or fewer if it ends
	// sooner. The length is never 0. If there is no such object, and only then,
	// the error matches [fs.ErrNotExist].
	Get(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error)
	// Put stores the size bytes in r, in place of any object of that name. Readers
	// must see all of it or none, and nil means that it is stored for good.
	Put(ctx context.Context, name string, r io.ReadSeeker, size int64) error
	// Exists reports whether there is an object of that name.
	Exists(ctx context.Context, name string) (bool, error)
}

// A tier is the entries in a bucket, laid out as the package comment says.
type tier struct{ Bucket }

func objectName(id, suffix string) string { return hex.EncodeToString([]byte(id)) + suffix }

// grades lists the suffixes of objects, from the best. A bucket cannot compare
// before it writes, so entries that differ in kind must not share a name.
var grades = [...]string{".a.index", ".b.index", ".c.index", ".d.index", ".e.index", ".f.index"}

func (q quality) grade() string {
	switch {
	case q.complete():
		return grades[0]
	case q.rank >= dwarfWeight:
		return grades[1]
	}
	return grades[len(grades)-1-int(q.rank/16)]
}

// A bucketError is a request that failed. It hides a cause that would make it
// pass for a miss or for damage.
type bucketError struct {
	name  string
	cause error
}

func (e *bucketError) Error() string { return fmt.Sprintf("%s in the bucket: %v", e.name, e.cause) }

func (e *bucketError) Is(target error) bool {
	return target == debugfind.ErrTryAgain ||
		target != fs.ErrNotExist && !symbolize.IsPermanent(e.cause) && errors.Is(e.cause, target)
}

// copyRange copies a part of an object to w. If there is no such object, the
// error is [fs.ErrNotExist] itself.
func (t *tier) copyRange(ctx context.Context, w io.Writer, name string, offset, length int64) error {
	body, err := t.Get(ctx, name, offset, length)
	if err == nil {
		defer body.Close()
		// To meet the end of the body lets an HTTP client keep its connection.
		if _, err = io.Copy(w, io.LimitReader(body, length)); err == nil {
			body.Read(make([]byte, 1))
		}
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, fs.ErrNotExist):
		return fs.ErrNotExist
	}
	return &bucketError{name, err}
}

func (t *tier) put(ctx context.Context, name string, r *io.SectionReader) error {
	if err := t.Put(ctx, name, r, r.Size()); err != nil {
		return &bucketError{name, err}
	}
	return nil
}

// together makes requests at the same time, and returns the error of each.
func together(requests ...func() error) []error {
	errs := make([]error, len(requests))
	var next atomic.Int64
	if len(requests) > 0 {
		parallel.Run(len(requests), func() {
			i := next.Add(1) - 1
			errs[i] = requests[i]()
		})
	}
	return errs
}

// A listing is what a bucket has under one ID.
type listing struct {
	objects  []*object // from the best
	released []string  // the suffixes of entries that were copied from a folder
	alias    string    // the ID that this one stands for, or ""
	damage   error     // of an object that is left out
}

// list takes one request for a complete entry, and else a second round trip. If
// whole is set, it verifies all of each object.
func (t *tier) list(ctx context.Context, id string, whole bool) (l listing, err error) {
	objects := make([]*object, len(grades))
	var requests []func() error
	for i, grade := range grades {
		requests = append(requests, func() error {
			o, err := t.open(ctx, id, grade)
			if err == nil && whole {
				err = o.verify(ctx)
			}
			if err == nil {
				objects[i] = o
			}
			return err
		})
	}
	released := []string{dwarfSuffix, partialSuffix}
	for i, suffix := range released {
		requests = append(requests, func() error {
			exists, err := t.Exists(ctx, objectName(id, suffix))
			if err != nil {
				return &bucketError{objectName(id, suffix), err}
			}
			if !exists {
				released[i] = ""
			}
			return nil
		})
	}
	requests = append(requests, func() (err error) {
		l.alias, err = t.readAlias(ctx, id)
		return err
	})

	errs := []error{requests[0]()}
	if errs[0] == fs.ErrNotExist || symbolize.IsPermanent(errs[0]) {
		errs = append(errs, together(requests[1:]...)...)
		l.released = slices.DeleteFunc(released, func(suffix string) bool { return suffix == "" })
	}
	for _, err := range errs {
		if symbolize.IsPermanent(err) {
			l.damage = cmp.Or(l.damage, err)
		} else if err != nil && err != fs.ErrNotExist {
			return listing{}, err
		}
	}
	l.objects = slices.DeleteFunc(objects, func(o *object) bool { return o == nil })
	return l, nil
}

// has reports whether the bucket holds a sound entry that is as good as q.
func (t *tier) has(ctx context.Context, id string, q quality) (bool, error) {
	l, err := t.list(ctx, id, true)
	return len(l.objects) > 0 && !q.beats(l.objects[0].quality), err
}

// share puts an entry of the folder into the bucket, unless that has one as good.
func (t *tier) share(ctx context.Context, id string, a *answers) error {
	q := *a.quality.Load()
	object, err := newObject(id, a.stored, q, a.File)
	if err != nil {
		return err
	}
	if has, err := t.has(ctx, id, q); has || err != nil {
		return err
	}
	return t.put(ctx, objectName(id, q.grade()), object)
}
