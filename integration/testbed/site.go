package testbed

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

//go:embed sites
var sites embed.FS

// Site is a PHP application's files and its schema. Each request says where the database is, so one FPM pool
// on Root can serve the site directly and through a proxy.
type Site struct {
	// Root is the document root, for FPMOptions.
	Root string
	// Schema is used with the account MySQLUser.
	Schema string
	bed    *Bed
	// dir holds the application; it is Root or its parent.
	dir string
}

func (b *Bed) newSite(name, public, schema string) (*Site, error) {
	files, err := fs.Sub(sites, "sites/"+name)
	if err != nil {
		return nil, err
	}
	dir := b.Path(name)
	return &Site{Root: filepath.Join(dir, public), Schema: schema, bed: b, dir: dir}, os.CopyFS(dir, files)
}

// Env returns the variables that point the site at a database ("host:port" or "unix:/path"). In FPMOptions they
// serve the requests that name none.
func (s *Site) Env(database string) []string {
	return []string{"SITE_DATABASE=" + database, "SITE_SCHEMA=" + s.Schema}
}

// Get returns a request for a page, which uses the given database. A path with no .php goes to the front controller.
func (s *Site) Get(database, uri string) Request {
	r := Request{URI: uri, Header: http.Header{}, Params: map[string]string{"SITE_DATABASE": database, "SITE_SCHEMA": s.Schema}}
	if path, _, _ := strings.Cut(uri, "?"); !strings.HasSuffix(path, ".php") {
		r.Script = "index.php"
	}
	return r
}

// Post is Get for a form.
func (s *Site) Post(database, uri string, form url.Values) Request {
	r := s.Get(database, uri)
	r.Method, r.Body = http.MethodPost, form.Encode()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return r
}

// Run runs one of the site's scripts on the command line, against the given database.
func (s *Site) Run(database, script string, args ...string) (string, error) {
	return s.bed.Run(Command{Args: append([]string{"php", script}, args...), Env: s.Env(database), Dir: s.dir})
}

// The administrator of a WordPress site that Install has set up.
const (
	WordPressUser     = "admin"
	WordPressPassword = "a long test password"
)

const wordPressHome = "/usr/share/wordpress"

// WordPress is Debian's WordPress with the Twenty Twenty-One theme. It sends no mail, runs no cron and makes no
// HTTP calls but to loopback. Plugins may be put in Root/wp-content/mu-plugins.
type WordPress struct{ *Site }

// NewWordPress lays out a site that is not installed yet. The schema must exist; it is MySQLSchema if empty.
func (b *Bed) NewWordPress(schema string) (*WordPress, error) {
	site, err := b.newSite("wordpress", "", cmp.Or(schema, MySQLSchema))
	if err != nil {
		return nil, err
	}
	// The entry scripts find wp-config.php from their own real path, so they are copied; the rest is linked.
	scripts, _ := filepath.Glob(wordPressHome + "/*.php") // the pattern is well formed
	if len(scripts) == 0 {
		return nil, fmt.Errorf("%s is missing: run make setup", wordPressHome)
	}
	args := []string{"cp", "-R", wordPressHome + "/wp-admin"}
	for _, script := range scripts {
		if filepath.Base(script) != "wp-config.php" {
			args = append(args, script)
		}
	}
	if _, err := b.Run(Command{Args: append(args, site.Root)}); err != nil {
		return nil, err
	}
	for _, linked := range []string{"/wp-includes", "/wp-content/themes"} {
		if err := os.Symlink(wordPressHome+linked, site.Root+linked); err != nil {
			return nil, err
		}
	}
	return &WordPress{site}, nil
}

// Install installs the site and publishes that many posts, each with a category, tags and two comments. It returns
// their URIs, such as "/?p=4".
func (w *WordPress) Install(database string, posts int) ([]string, error) {
	out, err := w.Run(database, "populate.php", WordPressUser, WordPressPassword, fmt.Sprint(posts))
	return strings.Fields(out), err
}

// Laravel is a small application on Debian's Laravel, with migrations and Eloquent models. Its pages are "/posts",
// "/posts/ID" (which reads a post with its author, tags and comments) and a POST of "body" to "/posts/ID/comments"
// (a transaction). Its console is Run(database, "artisan.php", ...).
type Laravel struct{ *Site }

// NewLaravel lays out an application with no tables yet. The schema must exist; it is MySQLSchema if empty.
func (b *Bed) NewLaravel(schema string) (*Laravel, error) {
	site, err := b.newSite("laravel", "public", cmp.Or(schema, MySQLSchema))
	if err != nil {
		return nil, err
	}
	return &Laravel{site}, os.MkdirAll(site.dir+"/bootstrap/cache", 0o755)
}

// Install runs the migrations and makes that many posts, with ids from 1.
func (l *Laravel) Install(database string, posts int) error {
	_, err := l.Run(database, "artisan.php", "populate", fmt.Sprint(posts))
	return err
}
