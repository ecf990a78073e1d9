package admin

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

type collector struct{ *Server }

// Describe declares nothing, since tables come and go with reloads.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (s collector) Collect(out chan<- prometheus.Metric) {
	// A name that ends in _total is a counter, and any other a gauge.
	emit := func(name, help string, value float64, labels prometheus.Labels) {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(name, "_total") {
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("hookproxy_"+name, help, nil, labels), kind, value)
	}
	emit("build_info", "Always 1.", 1, prometheus.Labels{"version": s.version})
	emit("scripts", "PHP requests that are running.", float64(s.runtime.Scripts.Running()), nil)
	for _, h := range s.hooks() {
		for _, m := range h.metrics() {
			emit(m.name, m.help, m.value, prometheus.Labels{"hook": h.Hook, "listen": h.Listen})
		}
		for reason, count := range h.Pins {
			labels := prometheus.Labels{"hook": h.Hook, "listen": h.Listen, "reason": reason}
			emit("pinned", "Clients that keep a connection between calls.", float64(count.Now), labels)
			emit("pins_total", "Times that a client began to keep a connection.", float64(count.Total), labels)
		}
	}
}

type metric struct {
	name, help string
	value      float64
}

func (h HookStatus) metrics() []metric {
	return []metric{
		{"clients", "Clients that are connected.", float64(h.Clients)},
		{"clients_accepted_total", "Clients that were admitted.", float64(h.Accepted)},
		{"clients_refused_total", "Clients that were over a limit, or not in the allow list.", float64(h.Refused)},
		{"connections", "Open upstream connections.", float64(h.Connections)},
		{"connections_borrowed", "Upstream connections in use.", float64(h.Borrowed)},
		{"dials_total", "Attempts to open an upstream connection.", float64(h.Dials)},
		{"dial_errors_total", "Attempts to open an upstream connection that failed.", float64(h.DialErrors)},
		{"calls_total", "Calls that have ended.", float64(h.Calls)},
		{"call_seconds_total", "Time that those calls took.", float64(h.CallTime) / 1000},
		{"calls_failed_total", "Calls to which the upstream's answer could not be had.", float64(h.Failed)},
		{"round_trips_saved_total", "Round trips that were answered locally.", float64(h.Saved)},
		{"calls_waiting", "Calls that are waiting for a connection.", float64(h.Waiting)},
		{"waits_total", "Times that a call waited for a connection.", float64(h.Waits)},
		{"wait_seconds_total", "Time that calls waited for a connection.", float64(h.WaitTime) / 1000},
		{"early_sent_total", "Calls that were sent early.", float64(h.SentEarly)},
		{"early_claimed_total", "Early calls whose answer was used.", float64(h.Claimed)},
		{"early_wasted_total", "Early calls whose answer was dropped.", float64(h.Wasted)},
		{"overlapped_seconds_total", "Time that scripts did not have to wait, thanks to early calls.", float64(h.OverlappedTime) / 1000},
	}
}
