package scenario

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/hookproxy/hookproxy/bench/rig"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

// origin starts an HTTP server, or with a CA an HTTPS one. GET /echo/TEXT answers TEXT.
// The caller may add more handlers to the mux.
func origin(r *rig.Run, distance time.Duration, ca *testbed.CA) (*http.ServeMux, rig.Upstream) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /echo/{text}", func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.WriteString(w, request.PathValue("text"))
	})
	options := testbed.OriginOptions{Handler: mux}
	if ca != nil {
		options.Cert = r.Cert(ca)
	}
	return mux, rig.Upstream{Hook: "http", Addr: r.Origin(options).Addr, Distance: distance, TCP: true, CA: ca}
}

// apiPage makes one GET to an origin. curl trusts that origin's CA alone, which spares it reading a whole bundle.
func apiPage(r *rig.Run, u rig.Upstream) rig.Page {
	options := pool(r, "SCHEME=http")
	if u.CA != nil {
		options = pool(r, "SCHEME=https")
		options.INI["curl.cainfo"] = u.CA.File
	}
	return rig.Page{FPM: options, Next: func() (string, string) {
		id := randomID()
		return fmt.Sprint("/api.php?id=", id), strconv.Itoa(id)
	}}
}
