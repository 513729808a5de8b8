package main

// #include "foreign.h"
import "C"

func init() {
	scenes["foreign"] = foreign
}

//go:noinline
func foreign(rounds int) {
	for i := 0; i < rounds; i++ {
		C.call_back()
	}
}

//export calledBack
func calledBack() {
	three(100)
}

// RunSites is main, for a program that loads this one as a library.
//
//export RunSites
func RunSites() {
	run()
}
