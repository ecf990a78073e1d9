package rig

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// twemproxyConfig has one upstream connection, the default, on which all clients are pipelined.
const twemproxyConfig = `cache:
  listen: %s
  redis: true
  preconnect: true
  backlog: 4096
  servers:
    - %s:1
  %s
`

// Twemproxy stands before Redis. The lines, such as "redis_auth: secret", are added to its pool.
func (r *Run) Twemproxy(u Upstream, lines ...string) *Contender {
	c, upstream := r.contender(Twemproxy, u)
	config := fmt.Sprintf(twemproxyConfig, strings.TrimPrefix(c.Addr, "unix:"), upstream, strings.Join(lines, "\n  "))
	return r.start(c, "nutcracker", "--conf-file", r.File("twemproxy.yml", config), "--output", "/dev/stderr",
		"--pid-file", r.Path("twemproxy.pid"), "--stats-addr", "127.0.0.1", "--stats-port", strconv.Itoa(testbed.Port(r.Addr())))
}

// nginxConfig keeps connections alive on both sides, and never ends one for its number of requests.
const nginxConfig = `
upstream origin { server %s; keepalive 128; keepalive_requests 1000000000; }
server {
	listen %s;
	keepalive_requests 1000000000;
	location / {
		proxy_pass %sorigin;
		proxy_http_version 1.1;
		proxy_set_header Connection "";
		%s
	}
}`

// Nginx is a reverse proxy with keepalive. Like hookproxy, it verifies an HTTPS upstream.
func (r *Run) Nginx(u Upstream) *Contender {
	c, upstream := r.contender(Nginx, u)
	var verify string
	if u.CA != nil {
		verify = "proxy_ssl_verify on; proxy_ssl_name localhost; proxy_ssl_trusted_certificate " + u.CA.File + ";"
	}
	c.Process = r.T.Nginx(c.Addr, fmt.Sprintf(nginxConfig, upstream, c.Addr, u.scheme(), verify))
	return c
}

// proxySQLConfig has a thread for each core. Multiplexing and the statement cache are on by default.
const proxySQLConfig = `
admin_variables = { mysql_ifaces = %q }
mysql_variables = { interfaces = %q, threads = %d, max_connections = 20000, server_version = "10.11.0-MariaDB" }
mysql_servers = ({ address = "127.0.0.1", port = %d, hostgroup = 0, max_connections = 256 })
mysql_users = ({ username = %q, password = %q, default_hostgroup = 0, max_connections = 20000 })
`

// ProxySQL stands before MariaDB. It is nil unless the run was given its binary.
func (r *Run) ProxySQL(u Upstream) *Contender {
	if r.options.ProxySQL == "" {
		return nil
	}
	c, upstream := r.contender(ProxySQL, u)
	dir, err := r.Folder("proxysql", map[string]string{"proxysql.cnf": fmt.Sprintf(proxySQLConfig,
		r.Addr(), strings.TrimPrefix(c.Addr, "unix:"), runtime.NumCPU(), testbed.Port(upstream), testbed.MySQLUser, testbed.MySQLPassword)})
	r.Check(err)
	return r.start(c, r.options.ProxySQL, "--foreground", "--no-monitor", "--no-version-check", "-c", dir+"/proxysql.cnf", "-D", dir)
}
