package testbed

import (
	"fmt"
	"strconv"
	"strings"
)

// Cluster is a running Redis Cluster of three primaries. At the start, node 0 has slots 0 to 5460, node 1 has
// slots 5461 to 10922, and node 2 has the rest.
type Cluster struct {
	Nodes []*Redis
}

// StartCluster starts a cluster and waits until every node serves. The lines go into each node's config file.
func (b *Bed) StartCluster(flavor RedisFlavor, lines ...string) (*Cluster, error) {
	var c Cluster
	for i, slots := range [][2]string{{"0", "5460"}, {"5461", "10922"}, {"10923", "16383"}} {
		node, err := c.join(b, flavor, lines, []string{"CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i + 1)},
			[]string{"CLUSTER", "ADDSLOTSRANGE", slots[0], slots[1]})
		if err != nil {
			return nil, err
		}
		c.Nodes = append(c.Nodes, node)
	}
	for _, node := range c.Nodes {
		if err := node.AwaitOutput("cluster_state:ok", "CLUSTER", "INFO"); err != nil {
			return nil, err
		}
	}
	return &c, nil
}

// join starts a node, runs commands on it, and introduces it to the others.
func (c *Cluster) join(b *Bed, flavor RedisFlavor, lines []string, commands ...[]string) (*Redis, error) {
	bus := strconv.Itoa(Port(b.Addr()))
	node, err := b.StartRedis(flavor, append([]string{"cluster-enabled yes", "cluster-port " + bus}, lines...)...)
	for _, args := range commands {
		if err == nil {
			_, err = node.CLI(args...)
		}
	}
	for _, other := range c.Nodes {
		if err == nil {
			_, err = other.CLI("CLUSTER", "MEET", "127.0.0.1", strconv.Itoa(Port(node.Addr)), bus)
		}
	}
	return node, err
}

// AddReplica starts a replica of one of the primaries, and waits until it follows.
func (c *Cluster) AddReplica(primary *Redis) (*Redis, error) {
	replica, err := c.join(primary.bed, primary.Flavor, nil)
	if err != nil {
		return nil, err
	}
	id, err := primary.CLI("CLUSTER", "MYID")
	if err == nil {
		err = replica.AwaitOutput("OK", "CLUSTER", "REPLICATE", id)
	}
	if err == nil {
		err = replica.AwaitOutput("connected", "ROLE")
	}
	for _, node := range append([]*Redis{replica}, c.Nodes...) {
		if err == nil {
			err = Await(func() error { return node.knowsReplica(id, replica) })
		}
	}
	if err == nil {
		err = replica.AwaitOutput("cluster_state:ok", "CLUSTER", "INFO")
	}
	return replica, err
}

func (r *Redis) knowsReplica(primaryID string, replica *Redis) error {
	list, err := r.CLI("CLUSTER", "REPLICAS", primaryID)
	if err == nil && !strings.Contains(list, replica.Addr) {
		err = fmt.Errorf("%s does not know the replica %s", r.Addr, replica.Addr)
	}
	return err
}

// Reshard moves slots from one node to another with redis-cli, as an operator would.
func (c *Cluster) Reshard(from, to *Redis, slots int) error {
	source, target, err := nodeIDs(from, to)
	if err != nil {
		return err
	}
	_, err = from.bed.Run(Command{Args: []string{"redis-cli", "--cluster", "reshard", from.Addr,
		"--cluster-from", source, "--cluster-to", target, "--cluster-slots", strconv.Itoa(slots), "--cluster-yes"}})
	return err
}

// BeginMove starts to move one slot, moves the given keys, and leaves the slot half moved. Calling finish moves the rest.
func (c *Cluster) BeginMove(slot int, from, to *Redis, keys ...string) (finish func() error, err error) {
	source, target, err := nodeIDs(from, to)
	if err != nil {
		return nil, err
	}
	number := strconv.Itoa(slot)
	migrate := func(keys []string) (err error) {
		if len(keys) > 0 {
			_, err = from.CLI(append([]string{"MIGRATE", "127.0.0.1", strconv.Itoa(Port(to.Addr)), "", "0", "60000", "KEYS"}, keys...)...)
		}
		return err
	}
	finish = func() error {
		rest, err := from.CLI("CLUSTER", "GETKEYSINSLOT", number, "1000000")
		if err == nil {
			err = migrate(strings.Fields(rest))
		}
		for _, node := range append([]*Redis{to}, c.Nodes...) {
			if err == nil {
				_, err = node.CLI("CLUSTER", "SETSLOT", number, "NODE", target)
			}
		}
		return err
	}
	if _, err := to.CLI("CLUSTER", "SETSLOT", number, "IMPORTING", source); err != nil {
		return nil, err
	}
	if _, err := from.CLI("CLUSTER", "SETSLOT", number, "MIGRATING", target); err != nil {
		return nil, err
	}
	return finish, migrate(keys)
}

func nodeIDs(from, to *Redis) (source, target string, err error) {
	if source, err = from.CLI("CLUSTER", "MYID"); err == nil {
		target, err = to.CLI("CLUSTER", "MYID")
	}
	return source, target, err
}
