// Package fingerprint knows the hashes that .NET puts into the names of the files
// that it publishes.
package fingerprint

import (
	"slices"
	"strings"
)

// Strip returns the name that a file of .NET's runtime had before it was
// published: dotnet.native.wasm for dotnet.native.a1b2c3d4e5.wasm, and for .NET
// 8's dotnet.native.8.0.1.a1b2c3d4e5.wasm. It leaves other names alone, since a
// hash looks like any word of ten letters.
func Strip(name string) string {
	if !strings.HasPrefix(name, "dotnet.") {
		return name
	}
	return strings.Join(slices.DeleteFunc(strings.Split(name, "."), isAdded), ".")
}

func isAdded(part string) bool {
	const hashLength, digits = 10, "0123456789"
	isVersion := strings.IndexAny(part, digits) == 0
	return isVersion || len(part) == hashLength && strings.Trim(part, digits+"abcdefghijklmnopqrstuvwxyz") == ""
}
