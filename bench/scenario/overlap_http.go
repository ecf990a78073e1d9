package scenario

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hookproxy/hookproxy/bench/rig"
)

// Serial HTTP calls that the proxy learns to overlap.
func init() {
	All["overlap-three"] = threeCalls
	All["overlap-fifty"] = fiftyCalls
}

var threeWaits = []string{"100", "150", "80"}

// slowAPI is an origin on the same host that takes its time: GET /wait/MS/TEXT answers TEXT after MS milliseconds.
type slowAPI struct {
	run      *rig.Run
	upstream rig.Upstream
	// hurried makes it wait a tenth as long.
	hurried atomic.Bool
}

func startSlowAPI(r *rig.Run) *slowAPI {
	mux, u := origin(r, sameHost, nil)
	api := &slowAPI{run: r, upstream: u}
	mux.HandleFunc("GET /wait/{wait}/{text}", func(w http.ResponseWriter, request *http.Request) {
		wait, _ := time.ParseDuration(request.PathValue("wait") + "ms")
		if api.hurried.Load() {
			wait /= 10
		}
		time.Sleep(wait)
		_, _ = io.WriteString(w, request.PathValue("text"))
	})
	return api
}

// direct reaches the API by a path of its own, which counts connections. Its pages take their URL from there.
func (api *slowAPI) direct() *rig.Contender {
	path := api.run.Away(api.upstream.Addr, 0)
	return &rig.Contender{Name: rig.Direct, Addr: path.Addr, Away: path}
}

// overlapping is direct with its pool hooked to a forward proxy, which may send the API's calls early.
func (api *slowAPI) overlapping() *rig.Contender {
	direct := api.direct()
	c := api.run.Forward(api.upstream, fmt.Sprintf(`overlap = ["http://%s/wait/"]`, direct.Addr), "hook_streams = true")
	c.Name, c.Addr, c.Away = rig.Overlap, direct.Addr, direct.Away
	return api.run.Hooked(c)
}

// page calls the API once for each wait, by "curl" or "file_get_contents".
func (api *slowAPI) page(by string, waits []string) rig.Page {
	var want string
	for number := range waits {
		want += strconv.Itoa(number) + "\n"
	}
	uri := "/serial.php?by=" + by + "&waits=" + strings.Join(waits, ",")
	return rig.Page{FPM: pool(api.run), Next: fixed(uri, want)}
}

func threeCalls(r *rig.Run) {
	api := startSlowAPI(r)
	for _, by := range []string{"curl", "file_get_contents"} {
		r.Pages(api.page(by, threeWaits), api.direct(), api.overlapping()).
			Figure("three GETs of 100, 150 and 80 ms, by "+by, rig.Millis).Of(rig.Overlap).AtMost(165)
	}
}

// fiftyCalls saves time where a page takes ten seconds: the direct page runs once, and learning is hurried.
func fiftyCalls(r *rig.Run) {
	api := startSlowAPI(r)
	page, proxy := api.page("curl", slices.Repeat([]string{"200"}, 50)), api.overlapping()
	request := r.Serve(page, proxy)
	api.hurried.Store(true)
	for range rig.LearningRuns {
		request()
	}
	api.hurried.Store(false)
	r.Turns([]*rig.Contender{proxy}, func(*rig.Contender) rig.Sample { return rig.Timed(request) }).
		Figure("fifty GETs of 200 ms", rig.Millis).
		Add(rig.Direct, rig.Timed(r.Serve(page, api.direct()))[rig.Millis]).
		Of(rig.Overlap).AtMost(260)
}
