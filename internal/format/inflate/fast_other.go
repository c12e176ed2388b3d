//go:build !amd64 || purego

package inflate

var hasAssembly = false

func decodeWithBMI2(z *zlibStream, inLimit, outLimit uint) (badDistance bool) { return false }
func sumWithAVX2(p []byte) (plain, weighted uint32)                           { return sumInGo(p) }
