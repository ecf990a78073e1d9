package testbed

import "fmt"

const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
worker_rlimit_nofile 16384;
events { worker_connections 8192; }
http {
	access_log off;
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
	%s
}
`

// StartNginx starts nginx, as one process, with the given content in its http block. It is ready when addr,
// one of the addresses that the content listens on, accepts connections.
func (b *Bed) StartNginx(addr, http string) (*Process, error) {
	dir, err := b.Folder("nginx", map[string]string{"nginx.conf": fmt.Sprintf(nginxConfig, http)})
	if err != nil {
		return nil, err
	}
	args := []string{"nginx", "-e", "stderr", "-p", dir, "-c", "nginx.conf"}
	return b.Start(Command{Args: args}, func() error { return Accepts(addr) })
}
