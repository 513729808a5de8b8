// A plugin that is loaded before the trace begins.
package main

var last []byte

//go:noinline
func Fill(count, size int) {
	for i := 0; i < count; i++ {
		last = fresh(size)
	}
}

func fresh(size int) []byte {
	return make([]byte, size)
}
