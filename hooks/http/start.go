package http

import (
	"github.com/hookproxy/hookproxy/hooks/http/http1"
	"github.com/hookproxy/hookproxy/multiplex"
)

type order struct{}

func orderOf(*http1.Head) order { return order{} }

func (cl *client) answer(c *call, _ order) multiplex.Outcome { return cl.relay(c) }

func (cl *client) wroteUnseen() {}
