package mysql_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/hookproxy/hookproxy/integration/testbed"
	"github.com/hookproxy/hookproxy/internal/admin"
)

// sharedServer returns a server on which the test has these new schemas to itself, and a proxy of its own.
func sharedServer(t *testing.T, flavor testbed.MySQLFlavor, schemas ...string) (*testbed.T, *testbed.MySQL, proxied) {
	db := testbed.Once(t, flavor, func(tb *testbed.T) *testbed.MySQL { return tb.MySQL(flavor) })
	tb := testbed.For(t)
	for _, schema := range schemas {
		tb.Check(db.Exec("DROP DATABASE IF EXISTS " + schema + "; CREATE DATABASE " + schema))
	}
	return tb, db, startProxy(tb, db, 4)
}

func (p proxied) status(tb *testbed.T) admin.HookStatus {
	out, err := p.Run("status", "--json")
	tb.Check(err)
	var status admin.Status
	tb.Check(json.Unmarshal([]byte(out), &status))
	return status.Hooks[0]
}

// expectPins fails the test if clients were pinned since before for any reason but those given.
func (p proxied) expectPins(t *testing.T, tb *testbed.T, before admin.HookStatus, reasons ...string) {
	t.Helper()
	for reason, count := range p.status(tb).Pins {
		if n := count.Total - before.Pins[reason].Total; n > 0 && !slices.Contains(reasons, reason) {
			t.Errorf("%d clients were pinned by: %s", n, reason)
		}
	}
}

func expectSameText(t *testing.T, what, direct, proxied string) {
	t.Helper()
	expectSame(t, what, strings.Split(direct, "\n"), strings.Split(proxied, "\n"))
}

func TestWordPressInstallsLogsInPublishesAndTakesComments(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db, proxy := sharedServer(t, flavor, "app_wordpress")
		wordpress, err := tb.NewWordPress("app_wordpress")
		tb.Check(err)
		fpm := tb.FPM(testbed.FPMOptions{Root: wordpress.Root})
		owner, reader := newBrowser(t, fpm, wordpress.Site, proxy.unix), newBrowser(t, fpm, wordpress.Site, proxy.tcp)

		owner.find(owner.visit("/wp-admin/install.php?step=2", url.Values{
			"weblog_title": {"A proxied site"}, "user_name": {testbed.WordPressUser}, "admin_email": {"admin@example.com"},
			"admin_password": {testbed.WordPressPassword}, "admin_password2": {testbed.WordPressPassword},
		}), "WordPress has been installed")
		installed := proxy.status(tb)

		owner.visit("/wp-login.php", nil)
		owner.find(owner.visit("/wp-login.php", url.Values{
			"log": {testbed.WordPressUser}, "pwd": {testbed.WordPressPassword}, "redirect_to": {"http://localhost/wp-admin/edit.php"},
		}), "Howdy")
		nonce := owner.visit("/wp-admin/admin-ajax.php?action=rest-nonce", nil)
		created := owner.visit("/?rest_route=/wp/v2/posts&_wpnonce="+nonce, url.Values{
			"title": {"Grüße 🐘"}, "content": {`A backslash \ and @v := GET_LOCK(1)`}, "status": {"publish"},
		})
		id := owner.find(created, `^\{"id":(\d+)`)
		owner.find(owner.visit("/wp-comments-post.php", url.Values{"comment_post_ID": {id}, "comment": {"The first comment"}}), "The first comment")

		direct := newBrowser(t, fpm, wordpress.Site, db.Addr)
		for link, want := range map[string]string{"/?p=" + id: "The first comment", "/": "Grüße 🐘", "/?s=backslash": "We found 1 result", "/?feed=rss2": "Grüße"} {
			page := reader.visit(link, nil)
			reader.find(page, want)
			expectSameText(t, link, direct.visit(link, nil), page)
		}
		proxy.expectPins(t, tb, installed)
	})
}

func TestLaravelMigratesAndServesEloquentPages(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db, proxy := sharedServer(t, flavor, "app_laravel")
		laravel, err := tb.NewLaravel("app_laravel")
		tb.Check(err)
		tb.Check(laravel.Install(proxy.tcp, 2))
		for _, command := range []string{"migrate:rollback", "migrate", "migrate:refresh"} {
			_, err := laravel.Run(proxy.unix, "artisan.php", command)
			tb.Check(err)
		}
		tb.Check(laravel.Install(proxy.unix, 12))
		installed := proxy.status(tb)

		// Concurrent transactions on one row lose no update, and each comment learns its own id.
		const writers, comments = 8, 24
		fpm := tb.FPM(testbed.FPMOptions{Root: laravel.Root, Workers: writers})
		replies := make([]string, comments)
		var group errgroup.Group
		group.SetLimit(writers)
		for i := range comments {
			group.Go(func() error {
				page, err := fpm.Do(laravel.Post(proxy.unix, "/posts/3/comments", url.Values{"body": {fmt.Sprint("reply ", i)}}))
				replies[i] = page.Body
				return err
			})
		}
		tb.Check(group.Wait())

		reader, direct := newBrowser(t, fpm, laravel.Site, proxy.unix), newBrowser(t, fpm, laravel.Site, db.Addr)
		post := reader.visit("/posts/3", nil)
		reader.find(post, fmt.Sprintf(`"replies":%d,`, 2+comments))
		for i, reply := range replies {
			reader.find(post, fmt.Sprintf(`"id":%s,"post_id":3,"body":"reply %d"`, reader.find(reply, `"id":(\d+)`), i))
		}
		for _, link := range []string{"/posts", "/posts?page=2", "/posts/3"} {
			expectSameText(t, link, direct.visit(link, nil), reader.visit(link, nil))
		}
		proxy.expectPins(t, tb, installed, "transaction")
	})
}

func TestAdminerBrowsesEditsAndRunsSQL(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, db, proxy := sharedServer(t, flavor)
		// Adminer 4.8 predates PHP 8.2, and warns about itself.
		fpm := tb.FPM(testbed.FPMOptions{Root: "/usr/share/adminer/adminer", INI: map[string]string{"display_errors": "0"}})
		varying := regexp.MustCompile(`127\.0\.0\.1(:|%3A)\d+|\d+:\d+(:\d+)?|\d+\.\d+ s|verifyVersion\(.*|nonce="[^"]*"|<option>app_\w+`)
		session := func(address string) map[string]string {
			tb.Check(db.Exec("DROP DATABASE IF EXISTS app_adminer; CREATE DATABASE app_adminer"))
			b := newBrowser(t, fpm, &testbed.Site{}, "")
			b.visit("/", nil)
			b.visit("/", url.Values{
				"auth[driver]": {"server"}, "auth[server]": {address}, "auth[db]": {"app_adminer"},
				"auth[username]": {testbed.MySQLUser}, "auth[password]": {testbed.MySQLPassword},
			})
			home := "/?server=" + url.QueryEscape(address) + "&username=app&db=app_adminer"
			token := b.find(b.visit(home+"&sql=", nil), `name=.token. value=.([\d:]+)`)
			pages := map[string]string{}
			pages["sql"] = b.visit(home+"&sql=", url.Values{"token": {token}, "query": {`
				CREATE TABLE pets (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(5));
				INSERT IGNORE INTO pets (name) VALUES ('cat'), ('elephant'); SET @id = LAST_INSERT_ID(); SELECT @id + 41 AS answer`}})
			b.find(pages["sql"], `(?s)Data truncated.*>42<`)
			pages["insert"] = b.visit(home+"&edit=pets", url.Values{"token": {token}, "fields[name]": {"mäuse"}, "function[name]": {""}, "save": {"1"}})
			b.find(pages["insert"], `Item 3 has been inserted`)
			for _, link := range []string{"&select=pets&limit=2", "&table=pets", "&create=pets"} {
				pages[link] = b.visit(home+link, nil)
			}
			return pages
		}
		direct, proxied := session(db.Addr), session(proxy.tcp)
		for name := range maps.Keys(direct) {
			expectSameText(t, name, varying.ReplaceAllString(direct[name], ""), varying.ReplaceAllString(proxied[name], ""))
		}
	})
}
