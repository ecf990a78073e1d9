package main

import (
	"github.com/hookproxy/hookproxy/hooks/http"
	"github.com/hookproxy/hookproxy/hooks/mysql"
	"github.com/hookproxy/hookproxy/hooks/redis"
	"github.com/hookproxy/hookproxy/multiplex"
)

// protocols are the hooks of this binary. A new one needs one line here.
var protocols = []multiplex.Protocol{
	mysql.Protocol,
	redis.Protocol,
	http.Protocol,
}
