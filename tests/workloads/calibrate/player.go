// player.c has the protocol.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
)

type cell struct {
	values [7]int
	next   *cell
}

type player struct {
	sink  any
	state int
	calls [4]int
}

var kept *cell

//go:noinline
func site_small(p *player) { p.sink = new(cell) }

//go:noinline
func site_medium(p *player) { p.sink = new([144]int) }

//go:noinline
func site_large(p *player) { p.sink = new([5120]int) }

//go:noinline
func site_leak(*player) {
	for i := 0; i < 64; i++ {
		kept = &cell{next: kept}
	}
}

var sites = []func(*player){site_small, site_medium, site_large, site_leak}

func (p *player) play(steps []int, at int, deadline time.Time) {
	for laps := 0; time.Until(deadline) > 0; {
		site, count, work, pause := steps[at], steps[at+1], steps[at+2], steps[at+3]
		for i := 0; i < count; i++ {
			for round := 0; round < work; round++ {
				p.state = p.state*25214903917 + 11
			}
			sites[site](p)
		}
		p.calls[site] += count
		time.Sleep(time.Duration(pause) * time.Millisecond)
		if at += 4; at == len(steps) {
			laps++
			at = 4 * (laps * 997 % (1 + len(steps)/16))
		}
	}
}

func allocated() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.TotalAlloc
}

func serve(input *bufio.Reader, line string) {
	var numbers []int
	for _, word := range strings.Fields(line) {
		number, _ := strconv.Atoi(word)
		numbers = append(numbers, number)
	}
	players, steps := make([]player, numbers[0]), numbers[2:]
	fmt.Println(`{"ready": true}`)
	input.ReadString('\n')

	before := allocated()
	deadline := time.Now().Add(time.Duration(numbers[1]) * time.Millisecond)
	var group sync.WaitGroup
	for i := range players {
		group.Add(1)
		go func(i int) {
			defer group.Done()
			players[i].play(steps, 4*(i*len(steps)/4/len(players)), deadline)
		}(i)
	}
	group.Wait()
	var calls [4]int
	for _, p := range players {
		for site := range calls {
			calls[site] += p.calls[site]
		}
	}
	fmt.Printf("{\"bytes\": %d, \"sites\": [%d, %d, %d, %d]}\n",
		allocated()-before, calls[0], calls[1], calls[2], calls[3])
}

func main() {
	input := bufio.NewReader(os.Stdin)
	for {
		line, err := input.ReadString('\n')
		if err != nil {
			return
		}
		serve(input, line)
	}
}
