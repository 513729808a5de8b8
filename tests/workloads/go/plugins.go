//go:build plugins

package main

import (
	"fmt"
	"math/rand"
	"os"
	"plugin"
)

var early = load("early")

func init() {
	scenes["plugins"] = plugins
}

func load(name string) func(count, size int) {
	loaded, err := plugin.Open(os.Args[0] + "-" + name + ".so")
	if err != nil {
		panic(err)
	}
	fill, err := loaded.Lookup("Fill")
	if err != nil {
		panic(err)
	}
	return fill.(func(count, size int))
}

// Half of the bytes are the first plugin's, and a quarter each the second's and the program's.
func plugins(rounds int) {
	late := load("late")
	fmt.Println(`{"loaded": true}`)
	for line, _ := input.ReadString('\n'); line == "work\n"; line, _ = input.ReadString('\n') {
		fill(rounds, late)
		fmt.Println(`{"worked": true}`)
	}
}

func fill(rounds int, late func(count, size int)) {
	random := rand.New(rand.NewSource(1))
	for i := 0; i < rounds; i++ {
		count := 1 + random.Intn(63)
		early(2*count, 1024)
		buffers(count, 1024)
		if i%4 == 0 {
			late(128, 1024)
		}
	}
}
