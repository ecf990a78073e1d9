package mysql_test

import (
	"html"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// browser visits a site on one database address, keeping cookies and following redirects.
type browser struct {
	t        *testing.T
	fpm      *testbed.FPM
	site     *testbed.Site
	database string
	jar      *cookiejar.Jar
	at       *url.URL
}

func newBrowser(t *testing.T, fpm *testbed.FPM, site *testbed.Site, database string) *browser {
	jar, _ := cookiejar.New(nil) // fails on no options
	return &browser{t: t, fpm: fpm, site: site, database: database, jar: jar, at: &url.URL{Scheme: "http", Host: "localhost", Path: "/"}}
}

// visit gets a page, or posts the form if there is one, and returns the body that it ends at.
func (b *browser) visit(link string, form url.Values) string {
	b.t.Helper()
	var err error
	if b.at, err = b.at.Parse(link); err != nil {
		b.t.Fatal(err)
	}
	request := b.site.Get(b.database, b.at.RequestURI())
	if form != nil {
		request = b.site.Post(b.database, b.at.RequestURI(), form)
	}
	if strings.HasSuffix(b.at.Path, "/") {
		request.Script = b.at.Path + "index.php"
	}
	var cookies []string
	for _, cookie := range b.jar.Cookies(b.at) {
		cookies = append(cookies, cookie.String())
	}
	request.Header.Set("Cookie", strings.Join(cookies, "; "))
	page, err := b.fpm.Do(request)
	if err != nil || page.Status >= http.StatusBadRequest {
		b.t.Fatalf("%s: status %d, %v\n%.2000s", link, page.Status, err, page.Body)
	}
	b.jar.SetCookies(b.at, (&http.Response{Header: page.Header}).Cookies())
	if next := page.Header.Get("Location"); next != "" {
		return b.visit(next, nil)
	}
	return page.Body
}

// find returns the first group of a pattern that the page must match.
func (b *browser) find(page, pattern string) string {
	b.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(page)
	if match == nil {
		b.t.Fatalf("%s does not match %s:\n%.3000s", b.at, pattern, page)
	}
	return html.UnescapeString(match[len(match)-1])
}
