package multiplex

import (
	"fmt"
	"os"
	"runtime"
)

// tasksPerCore is how many runnable tasks for each core make a host saturated.
const tasksPerCore = 4

// hostSaturated reports whether processes are queueing for this host's cores
// right now. A system that does not say, such as macOS, never is. Tests replace it.
var hostSaturated = func() bool {
	var average float64
	var runnable int
	text, _ := os.ReadFile("/proc/loadavg")
	_, _ = fmt.Sscanf(string(text), "%f %f %f %d/", &average, &average, &average, &runnable)
	return runnable > tasksPerCore*runtime.NumCPU()
}
