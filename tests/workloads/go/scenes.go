package main

import (
	"io"
	"math/rand"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
)

var scenes = map[string]func(rounds int){
	"shares": shares,
	"sizes":  sizes,
	"seldom": seldom,
	"stops":  stops,
	"grow":   grow,
}

type node struct {
	next    *node
	payload [7]int
}

var (
	lastNode  *node
	lastBytes []byte
	kept      [][]byte
)

func fresh() *node {
	return new(node) // the line of fresh
}

//go:noinline
func three(count int) {
	for i := 0; i < 3*count; i++ {
		lastNode = fresh() // the line of three
	}
}

//go:noinline
func one[T any](count int, last **T) {
	for i := 0; i < count; i++ {
		*last = new(T)
	}
}

func shares(rounds int) {
	random := rand.New(rand.NewSource(1))
	for i := 0; i < rounds; i++ {
		count := 1 + random.Intn(200)
		three(count)
		one(count, &lastNode)
	}
}

//go:noinline
func buffers(count, size int) {
	for i := 0; i < count; i++ {
		lastBytes = make([]byte, size)
	}
}

// Each size takes 128 KiB a round, and 8 MiB stay.
func sizes(rounds int) {
	for i := 0; i < 8; i++ {
		kept = append(kept, make([]byte, 1<<20))
	}
	for i := 0; i < rounds; i++ {
		buffers(16384, 8)
		buffers(128, 1000)
		buffers(1, 130_000)
	}
}

// Between collections, it fills less than a span.
func seldom(rounds int) {
	for i := 0; i < rounds; i++ {
		buffers(10, 320)
		runtime.GC()
	}
}

func stops(rounds int) {
	var stats runtime.MemStats
	null, _ := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	for i := 0; i < rounds; i++ {
		runtime.ReadMemStats(&stats)
		runtime.Stack(make([]byte, 1024), true)
		pprof.Lookup("goroutine").WriteTo(io.Discard, 0)
	}
	debug.WriteHeapDump(null.Fd())
}

// Each frame points into its caller's, so a stack that is moved wrongly gives a wrong sum.
//
//go:noinline
func descend(depth int, above *int) int {
	here := *above + depth
	lastBytes = make([]byte, 512)
	if depth == 0 {
		return here
	}
	return descend(depth-1, &here) + here - *above - depth
}

// New goroutines start with small stacks, which run out at every depth of the allocator in turn.
func grow(rounds int) {
	results := make(chan int)
	for i := 0; i < rounds; i++ {
		depth := 100 + i%400
		go func() { results <- descend(depth, new(int)) }()
		if <-results != depth*(depth+1)/2 {
			panic("wrong sum")
		}
	}
}
