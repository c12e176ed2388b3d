package once

import (
	"errors"
	"slices"
)

// ErrPermanent is matched by the errors that blame the input.
var ErrPermanent = errors.New("trying again is futile")

// IsPermanent reports whether err matches [ErrPermanent]. Of joined errors, each must.
func IsPermanent(err error) bool {
	if own, ok := err.(interface{ Is(error) bool }); err == ErrPermanent || ok && own.Is(ErrPermanent) {
		return true
	}
	switch err := err.(type) {
	case interface{ Unwrap() error }:
		return IsPermanent(err.Unwrap())
	case interface{ Unwrap() []error }:
		return !slices.ContainsFunc(err.Unwrap(), func(part error) bool { return !IsPermanent(part) })
	}
	return false
}
