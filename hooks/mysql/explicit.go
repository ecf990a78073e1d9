package mysql

type startedRead struct{}

func (c *client) overlap() (bool, error) { return false, nil }
func (c *client) dropStarted()           {}
