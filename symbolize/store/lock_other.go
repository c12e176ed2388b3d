//go:build !windows && (!unix || aix || solaris)

package store

import "errors"

func tryLock(string) (unlock func(), err error) { return nil, errors.ErrUnsupported }
