package redis

import (
	"slices"
	"strconv"

	"github.com/tidwall/redcon"

	"github.com/hookproxy/hookproxy/hooks/redis/command"
	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/multiplex"
)

// scanNodes is the most primaries that SCAN can walk. Its cursor is the node's own, times this, plus the node's index.
const scanNodes = 1024

// spread runs a call on several nodes of a cluster, and merges their replies. It reports false for one that needs only one.
func (c *client) spread(k *call, args [][]byte, request []byte) (bool, error) {
	how := k.cmd.Spread
	split := how == command.SplitValues || how == command.SplitSum
	if split && len(args) <= 2 {
		return false, nil
	}
	c.co.Relay(multiplex.Effect(!k.cmd.Reads))
	var reply resp.Value
	var err error
	switch {
	case split:
		reply, err = c.splitKeys(k.cmd, args)
	case c.layout.unmapped != nil:
		reply = c.layout.unmapped // some primaries may be unknown
	case how == command.AllScan:
		reply, err = c.scan(k.cmd, args, request)
	default:
		var parts []part
		for _, n := range c.layout.nodes {
			parts = append(parts, c.newPart(n, c.routeInCluster(k.cmd, request), request))
		}
		if err = c.ask(parts...); err == nil {
			reply = merge(how, replies(parts))
		}
	}
	if err == nil {
		c.answer(k, multiplex.Relayed, reply)
	}
	return true, err
}

func replies(parts []part) (values []resp.Value) {
	for _, p := range parts {
		values = append(values, p.reply)
	}
	return values
}

// splitKeys makes one call for each slot. The keys of a slot that is half moved are then asked for one by one.
func (c *client) splitKeys(cmd *command.Command, args [][]byte) (resp.Value, error) {
	var groups [][]int // of indexes in args
	bySlot := map[int]int{}
	for i := 1; i < len(args); i++ {
		slot := command.Slot(args[i])
		if _, seen := bySlot[slot]; !seen {
			bySlot[slot], groups = len(groups), append(groups, nil)
		}
		groups[bySlot[slot]] = append(groups[bySlot[slot]], i)
	}
	values := make([]resp.Value, len(args)-1)
	for len(groups) > 0 {
		parts := c.partsFor(cmd, args, groups)
		if err := c.ask(parts...); err != nil {
			return nil, err
		}
		var singles [][]int
		for g, reply := range replies(parts) {
			switch group := groups[g]; {
			case reply.HasPrefix("-TRYAGAIN") && len(group) > 1:
				singles = slices.AppendSeq(singles, slices.Chunk(group, 1))
			case reply.IsError():
				return reply, nil
			case cmd.Spread == command.SplitSum:
				values[group[0]-1] = reply
			default:
				for i, value := range reply.Elements()[:len(group)] {
					values[group[i]-1] = value
				}
			}
		}
		groups = singles
	}
	return merge(cmd.Spread, values), nil
}

func (c *client) partsFor(cmd *command.Command, args [][]byte, groups [][]int) (parts []part) {
	for _, group := range groups {
		request := redcon.AppendBulk(redcon.AppendArray(nil, 1+len(group)), args[0])
		for _, i := range group {
			request = redcon.AppendBulk(request, args[i])
		}
		p := c.newPart(c.layout.owner(command.Slot(args[group[0]])), c.routeInCluster(cmd, request), request)
		p.redirectable = true
		parts = append(parts, p)
	}
	return parts
}

// scan asks the node that the cursor names, and moves on to the next when that one is done.
func (c *client) scan(cmd *command.Command, args [][]byte, request []byte) (resp.Value, error) {
	nodes, at := c.layout.nodes, uint64(0)
	if len(args) > 1 {
		if cursor, err := strconv.ParseUint(string(args[1]), 10, 64); err == nil {
			at = min(cursor%scanNodes, uint64(len(nodes)-1))
			request = resp.AppendRequest(nil, slices.Concat(args[:1], [][]byte{strconv.AppendUint(nil, cursor/scanNodes, 10)}, args[2:])...)
		}
	}
	p := c.newPart(nodes[at], c.routeInCluster(cmd, request), request)
	if err := c.ask(p); err != nil {
		return nil, err
	}
	page := resp.Value(p.reply).Elements()
	if len(page) != 2 {
		return p.reply, nil
	}
	next := uint64(page[0].Int())*scanNodes + at
	if page[0].Int() == 0 {
		next = (at + 1) % uint64(len(nodes))
	}
	return append(redcon.AppendBulkString(redcon.AppendArray(nil, 2), strconv.FormatUint(next, 10)), page[1]...), nil
}

// merge makes one reply of those from several nodes.
func merge(how command.Spread, values []resp.Value) resp.Value {
	if how == command.AllAny {
		found := slices.IndexFunc(values, func(v resp.Value) bool { return !v.IsError() && !v.HasPrefix("$-1") && !v.HasPrefix("_") })
		return values[max(found, 0)]
	}
	if i := slices.IndexFunc(values, resp.Value.IsError); i >= 0 {
		return values[i]
	}
	var elements []resp.Value
	switch how {
	case command.SplitSum, command.AllSum:
		var sum int64
		for _, v := range values {
			sum += v.Int()
		}
		return redcon.AppendInt(nil, sum)
	case command.SplitValues:
		elements = values
	case command.AllJoin:
		for _, v := range values {
			elements = append(elements, v.Elements()...)
		}
	case command.AllHave:
		elements = values[0].Elements()
		for _, v := range values {
			for i, has := range v.Elements()[:len(elements)] {
				elements[i] = leastCounts(elements[i], has)
			}
		}
	default:
		return values[0]
	}
	reply := redcon.AppendArray(nil, len(elements))
	for _, element := range elements {
		reply = append(reply, element...)
	}
	return reply
}
