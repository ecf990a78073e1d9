// Demo runs the same PHP pages directly and through hookproxy, and prints the two side by side.
// What it starts is cleaned up however it ends.
package main

import (
	"fmt"
	"os"

	"github.com/hookproxy/hookproxy/bench/report"
	"github.com/hookproxy/hookproxy/bench/rig"
	"github.com/hookproxy/hookproxy/bench/scenario"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

const introduction = `Starting PHP-FPM, MariaDB, Redis and an API in a scratch folder. A relay puts MariaDB and Redis 1 ms
away, and the HTTPS API 20 ms. Each page runs for a few seconds, in turn directly and through hookproxy,
and its output is checked. The slow GETs take 100, 150 and 80 ms, and the script makes them one by one.

                              median page time               upstream connections
page                        direct  hookproxy  faster by       direct  hookproxy
`

func main() {
	fmt.Println("Building hookproxy")
	if _, err := testbed.Binary(); err != nil {
		fail(err.Error())
	}
	fmt.Print(introduction)
	result := rig.Execute("demo", rig.Options{}, func(r *rig.Run) {
		scenario.Demo(r, func(row scenario.DemoRow) {
			fmt.Printf("%-24s %6s ms %7s ms %9.1f× %12d %10d\n", row.Page,
				report.Number(row.Direct.Millis), report.Number(row.Proxied.Millis), row.Direct.Millis/row.Proxied.Millis,
				row.Direct.Connections, row.Proxied.Connections)
		})
	})
	if result.Failure != "" {
		fail(result.Failure)
	}
	fmt.Println("\nAll is stopped and removed. `make bench` measures much more, and beside other proxies.")
}

func fail(cause string) {
	fmt.Fprintln(os.Stderr, "demo:", cause)
	os.Exit(1)
}
