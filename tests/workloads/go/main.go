// A workload as in ../workload.h: sites SCENE ROUNDS THREADS. It prints the runtime's own account.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"sync"
)

type account struct {
	Bytes    uint64 `json:"bytes"`
	Cycles   uint32 `json:"cycles"`
	Stops    uint64 `json:"stops"`
	PausedNs uint64 `json:"paused_ns"`
}

var input = bufio.NewReader(os.Stdin)

func takeAccount() account {
	var stats runtime.MemStats
	pauses := []metrics.Sample{{Name: "/gc/pauses:seconds"}}

	metrics.Read(pauses)
	runtime.ReadMemStats(&stats)
	taken := account{Bytes: stats.TotalAlloc, Cycles: stats.NumGC, PausedNs: stats.PauseTotalNs}
	for _, count := range pauses[0].Value.Float64Histogram().Counts {
		taken.Stops += count
	}
	return taken
}

func number(index int) int {
	value, err := strconv.Atoi(os.Args[index])
	if err != nil {
		panic(err)
	}
	return value
}

func run() {
	scene, rounds, threads := scenes[os.Args[1]], number(2), number(3)
	var group sync.WaitGroup

	// Turning the collector off waits for the cycle under way, so that none is cut in two.
	percent := debug.SetGCPercent(-1)
	before := takeAccount()
	fmt.Printf("{\"ready\": %d}\n", os.Getpid())
	input.ReadString('\n')

	debug.SetGCPercent(percent)
	for i := 0; i < threads; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			scene(rounds)
		}()
	}
	group.Wait()
	debug.SetGCPercent(-1)
	runtime.GC()

	after := takeAccount()
	json.NewEncoder(os.Stdout).Encode(account{after.Bytes - before.Bytes,
		after.Cycles - before.Cycles, after.Stops - before.Stops, after.PausedNs - before.PausedNs})
	input.ReadString('\n')
}

func main() {
	run()
}
