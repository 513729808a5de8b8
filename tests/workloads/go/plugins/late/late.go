// A plugin that is loaded during the trace. It alone allocates large blocks.
package main

var last []byte

//go:noinline
func Fill(count, size int) {
	last = make([]byte, count*size)
}
