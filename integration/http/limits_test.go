package http

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestTimeoutsEndACallOnBothSides(t *testing.T) {
	t.Parallel()
	for setting, reply := range map[string]string{
		"call_timeout":       "",
		"first_byte_timeout": "",
		"stall_timeout":      "HTTP/1.1 200 OK\nContent-Length: 9\n\ncut",
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			p, origin := ownProxy(t, "%s = \"1s\"", setting), newPuppet(t, anyPort, nil)
			c := p.open(t, origin.addr).send(get)
			_ = origin.accept().expect(get).send(reply).expectEnd()
			_ = c.expect(reply).expectEnd()
			awaitLog(t, p, setting)
		})
	}
	t.Run("a client that stops reading", func(t *testing.T) {
		t.Parallel()
		p, origin := ownProxy(t, "stall_timeout = \"1s\""), newPuppet(t, anyPort, nil)
		p.open(t, origin.addr).send(get)
		_, _ = io.Copy(origin.accept().expect(get).send("HTTP/1.1 200 OK\n\n"), rand.NewChaCha8([32]byte{}))
		awaitLog(t, p, "stall_timeout")
	})
	t.Run("connect_timeout", func(t *testing.T) {
		t.Parallel()
		mute := newPuppet(t, anyPort, nil)
		p := ownProxy(t, "upstream = %q\nconnect_timeout = \"300ms\"", "https://"+mute.addr)
		_ = dial(t, p.addr).send(get).expectEnd()
		awaitLog(t, p, "deadline exceeded")
	})
}

// awaitState returns the id of a coroutine once it is in state.
func awaitState(t *testing.T, p proxy, state string) (id string) {
	t.Helper()
	check(t, testbed.Await(func() error {
		out, err := p.Run("list", "--json")
		var all []struct {
			ID    int
			State string
		}
		if err := errors.Join(err, json.Unmarshal([]byte(out), &all)); err != nil {
			return err
		}
		for _, co := range all {
			if co.State == state {
				id = fmt.Sprint(co.ID)
				return nil
			}
		}
		return fmt.Errorf("none is %s in %s", state, out)
	}))
	return id
}

func TestCancelStopsACallUpstream(t *testing.T) {
	t.Parallel()
	p, origin := ownProxy(t, ""), newPuppet(t, anyPort, nil)
	cancel := func(up *wire) {
		_, err := p.Run("cancel", awaitState(t, p, "waiting for the upstream"))
		check(t, err)
		_ = up.expectEnd()
	}
	c := p.open(t, origin.addr)
	up := warm(origin, c)
	c.send(post)
	cancel(up.expect(post))
	_ = c.expect("HTTP/1.1 100 Continue\n\n").expectEnd() // without which curl would send it again

	c = p.open(t, origin.addr).send("\x00opaque")
	cancel(origin.accept().expect("\x00opaque"))
	_ = c.expectEnd()

	c = p.open(t, origin.addr)
	ticket := start(c, post)
	up = origin.accept().expect(post)
	c.send(with(post, "Hookproxy-Claim: "+ticket))
	cancel(up)
	_, _ = io.ReadAll(c.in)
}

func TestOverloadGetsAPromptErrorAndSparesOtherHosts(t *testing.T) {
	t.Parallel()
	p := ownProxy(t, "max_connections = 1\nwait_timeout = \"200ms\"")
	busy, other := newPuppet(t, anyPort, nil), newPuppet(t, anyPort, nil)
	request := "GET / HTTP/1.1\nHost: " + busy.addr + "\n\n"
	holder := dial(t, p.addr).send(request)
	up := busy.accept().expect(request)
	dial(t, p.addr).send(request).expectReply(http.StatusServiceUnavailable, "max_connections")
	warm(other, p.open(t, other.addr))
	up.send(ok)
	holder.expect(ok)
	next := dial(t, p.addr).send(request)
	up.expect(request).send(ok)
	next.expect(ok)
	busy.expectConnections(1)
}
