//go:build long

package ops

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

var soakFor = flag.Duration("soak", 10*time.Minute, "how long the soak runs")

// These faults outlast connect_timeout, wait_timeout, and the proof of each login.
func TestFaultsThatLastLongPassAtOnceToo(t *testing.T) {
	t.Parallel()
	testUpstreamFaults(t, testbed.MySQL84, testbed.Valkey, 12*time.Second)
}

// The soak runs pages of every kind, replaces a table between samples, and compares
// the second quarter of its samples with the last. The first quarter is for warming up.
func TestSoakLeavesMemoryGoroutinesAndDescriptorsFlat(t *testing.T) {
	const samples = 40
	s := startSite(t)
	l := s.newLoad()
	l.rest = 50 * time.Millisecond
	l.add(s.fpm(4, true), variants(allHooks)...).add(s.fpm(4, false), variants(allHooks)...)

	var memory, goroutines, descriptors []int
	for i := range samples {
		time.Sleep(*soakFor / samples)
		usage, err := s.proxy.Usage()
		s.Check(err)
		memory, descriptors = append(memory, int(usage.Resident>>10)), append(descriptors, usage.Descriptors)
		goroutines = append(goroutines, s.status().Goroutines)
		t.Logf("%2d: %d KiB resident, %d goroutines, %d descriptors", i+1, memory[i], goroutines[i], descriptors[i])
		// A reload frees all that a table holds, and so would hide a table's leak. Only one table is replaced.
		s.listen["FORWARD"] = s.Addr()
		s.reload()
	}
	l.finishWithNoFailure()
	flat := func(name string, values []int, slack int) {
		median := func(values []int) int { return slices.Sorted(slices.Values(values))[len(values)/2] }
		early, late := median(values[samples/4:samples/2]), median(values[samples*3/4:])
		t.Logf("%s: %d early, %d late", name, early, late)
		if late > early+early/10+slack {
			t.Errorf("%s grew", name)
		}
	}
	flat("resident KiB", memory, 1024)
	flat("goroutines", goroutines, 8)
	flat("descriptors", descriptors, 8)
}
