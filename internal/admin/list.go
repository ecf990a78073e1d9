package admin

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/hookproxy/hookproxy/multiplex"
)

// Coroutine is one client at one moment.
type Coroutine struct {
	ID       uint64          `json:"id"`
	Hook     string          `json:"hook"`
	Listen   string          `json:"listen"`
	Client   string          `json:"client"`
	Script   string          `json:"script"`
	State    multiplex.State `json:"state"`
	Age      Millis          `json:"age_ms"`
	StateAge Millis          `json:"state_age_ms"`
	Pin      string          `json:"pin"`
	Call     string          `json:"call"`
}

// List asks for every coroutine, oldest first.
func (c *Client) List(ctx context.Context) ([]Coroutine, error) {
	return ask[[]Coroutine](ctx, c, http.MethodGet, "/list")
}

// Cancel stops a coroutine's call, and with disconnect also closes its client. It returns the coroutine as it was.
func (c *Client) Cancel(ctx context.Context, id string, disconnect bool) (Coroutine, error) {
	query := url.Values{"id": {id}, "disconnect": {strconv.FormatBool(disconnect)}}
	return ask[Coroutine](ctx, c, http.MethodPost, "/cancel?"+query.Encode())
}

func (s *Server) list() []Coroutine {
	all := []Coroutine{}
	for _, co := range s.runtime.Coroutines() {
		all = append(all, describe(co))
	}
	return all
}

func describe(co *multiplex.Coroutine) Coroutine {
	now := co.Snapshot()
	return Coroutine{
		ID: co.ID, Hook: co.Service.Protocol, Listen: co.Service.Name(), Client: co.Peer.String(), Script: scriptName(now.Script),
		State: now.State, Age: millis(now.Age), StateAge: millis(now.StateAge), Pin: now.Pin, Call: now.Call,
	}
}

func scriptName(script *multiplex.Script) string {
	if script == nil {
		return ""
	}
	return script.String()
}

func (s *Server) cancel(r *http.Request) (any, error) {
	id, err := strconv.ParseUint(r.FormValue("id"), 10, 64)
	if err != nil {
		return nil, fmt.Errorf("%q is not a coroutine's id; hookproxy list shows them", r.FormValue("id"))
	}
	for _, co := range s.runtime.Coroutines() {
		if co.ID != id {
			continue
		}
		was := describe(co)
		if r.FormValue("disconnect") == "true" || was.State == multiplex.Pinned { // such as a tunnel, or an open transaction
			co.Disconnect()
		} else if !co.Cancel() {
			return nil, fmt.Errorf("coroutine %d is idle, with no call to cancel; --disconnect closes its client", id)
		}
		co.Log().Info("canceled by the operator")
		return was, nil
	}
	return nil, fmt.Errorf("there is no coroutine %d; its client may have left, and hookproxy list shows the rest", id)
}
