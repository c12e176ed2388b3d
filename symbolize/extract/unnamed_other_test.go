//go:build !linux

package extract_test

func hasUnnamedFiles(string) bool { return false }
