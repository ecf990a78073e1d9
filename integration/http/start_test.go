package http

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// with adds a field to a request.
func with(request, field string) string { return strings.Replace(request, "\n", "\n"+field+"\n", 1) }

func start(c *wire, request string) (ticket string) {
	c.t.Helper()
	reply, _ := c.send(with(request, "Hookproxy-Start: 1")).reply()
	if ticket = reply.Header.Get("Hookproxy-Pending"); reply.StatusCode != http.StatusAccepted || ticket == "" {
		c.t.Fatalf("the start got %s", reply.Status)
	}
	return ticket
}

func TestStartedCallsRunAtOnceAndAreClaimedOnce(t *testing.T) {
	everyWay(t, func(_ *testing.T, origin *puppet, client func() *wire) {
		c := client()
		first := with(post, "Hookproxy-Claim: "+start(c, post))
		firstUp := origin.accept().expect(post)
		second := with(get, "Hookproxy-Claim: "+start(c, get))
		origin.accept().expect(get).send("HTTP/1.1 500 Oops\nContent-Length: 6\n\nsecond")
		c.send(second).expectReply(http.StatusInternalServerError, "second")
		c.send(with(first, "Hookproxy-Wait: 0")).expectReply(http.StatusAccepted, "")
		firstUp.send(ok)
		c.send(with(first, "Hookproxy-Wait: 60000")).expect(ok)
		c.send(first).expectReply(http.StatusGone, "ticket")
		client().send(with(post, "Hookproxy-Claim: guessed")).expectReply(http.StatusGone, "ticket")
		origin.expectConnections(2)
	})
}

func TestAStartedCallThatFailsFailsItsClaim(t *testing.T) {
	everyWay(t, func(_ *testing.T, origin *puppet, client func() *wire) {
		const cut = "HTTP/1.1 200 OK\nContent-Length: 9\n\ncut"
		c := client()
		ticket := start(c, post)
		_ = origin.accept().expect(post).send(cut).Close()
		_ = c.send(with(post, "Hookproxy-Claim: "+ticket)).expect(cut).expectEnd()
	})
}

func TestACallThatCannotLeaveItsClientRunsInOrder(t *testing.T) {
	everyWay(t, func(_ *testing.T, origin *puppet, client func() *wire) {
		login := with(get, "Authorization: NTLM a")
		c := client().send(with(login, "Hookproxy-Start: 1"))
		up := origin.accept().expect(login).send(ok)
		c.expect(ok).send(with(get, "Hookproxy-Start: 2"))
		up.expect(get).send(ok)
		c.expect(ok)
	})
}

func TestALargeStartedCallSurvivesAReload(t *testing.T) {
	t.Parallel()
	const size = 20 << 20 // more than is held for a claim
	p, origin := ownProxy(t, ""), newPuppet(t, anyPort, nil)
	upload := "PUT / HTTP/1.1\nHost: a\nContent-Length: 500000\n\n" + strings.Repeat("u", 500000)
	ticket := start(p.open(t, origin.addr), upload)
	up := origin.accept().expect(upload).send(fmt.Sprintf("HTTP/1.1 200 OK\nContent-Length: %d\n\n", size))
	go func() { _, _ = io.WriteString(up, strings.Repeat("d", size)) }()

	check(t, p.Configure(fmt.Sprintf("[[http]]\nlisten = [%q]\npool_size = 3", p.addr)))
	check(t, p.Signal(syscall.SIGHUP))
	awaitLog(t, p, "reloaded")
	if _, body := p.open(t, origin.addr).send(with(upload, "Hookproxy-Claim: "+ticket)).reply(); body != strings.Repeat("d", size) {
		t.Fatalf("got %d bytes of %d", len(body), size)
	}
}

const startingPage = `<?php
function post(array $headers): string {
	$curl = curl_init(getenv('ORIGIN'));
	curl_setopt_array($curl, [CURLOPT_POSTFIELDS => '', CURLOPT_HTTPHEADER => $headers, CURLOPT_HEADER => true, CURLOPT_RETURNTRANSFER => true]);
	return curl_exec($curl);
}
preg_match('/Hookproxy-Pending: (\S+)/', post(['Hookproxy-Start: 1']), $pending);
$test = stream_socket_client(getenv('TEST'));
fwrite($test, "$pending[1]\r\n\r\n");
fgets($test);
echo post(["Hookproxy-Claim: $pending[1]"]);`

func TestATicketServesOnlyItsOwnScript(t *testing.T) {
	t.Parallel()
	p, origin, meeting := sharedProxy(t), newPuppet(t, anyPort, nil), newPuppet(t, anyPort, nil)
	pool, err := p.Run("php-config")
	check(t, err)
	fpm := testbed.For(t).FPM(testbed.FPMOptions{
		Pool: pool, Files: map[string]string{"start.php": startingPage}, Env: []string{"ORIGIN=http://" + origin.addr + "/", "TEST=" + meeting.addr},
	})
	page := make(chan string, 1)
	go func() {
		body, err := fpm.Get("/start.php")
		page <- fmt.Sprint(body, err)
	}()
	up, script := origin.accept(), meeting.accept()
	up.head()
	up.send(ok)
	stolen := "POST / HTTP/1.1\nHost: " + origin.addr + "\nHookproxy-Claim: " + script.head()
	p.open(t, origin.addr).send(stolen).expectReply(http.StatusGone, "another script")
	script.send("go on\n")
	if got := <-page; !strings.HasPrefix(got, crlf(ok)) {
		t.Errorf("the owner got %q", got)
	}
}

func TestAStartsOwnIDServesOnlyItsOwnClient(t *testing.T) {
	t.Parallel()
	p, origin := sharedProxy(t), newPuppet(t, anyPort, nil)
	c, claim := p.open(t, origin.addr), with(post, "Hookproxy-Claim: 1")
	ticket := start(c, post)
	origin.accept().expect(post).send(ok)
	p.open(t, origin.addr).send(claim).expectReply(http.StatusGone, "another script")
	c.send(claim).expect(ok)
	c.send(with(post, "Hookproxy-Claim: "+ticket)).expectReply(http.StatusGone, "claimed before")
}

func TestAnUnclaimedReplyGoesWithItsScriptAndOnlyAReadRunsAgain(t *testing.T) {
	t.Parallel()
	p, origin := ownProxy(t, ""), newPuppet(t, anyPort, nil)
	script := dial(t, "unix:"+p.StateDir+"/script.sock")
	_, err := io.WriteString(script, "1\tGET\tsite\t/\t\t\t\t\n")
	check(t, err)
	token, err := script.in.ReadString('\t')
	check(t, err)
	own := "Hookproxy-Script: " + strings.TrimSpace(token)
	c := p.open(t, origin.addr)
	write := start(c, with(post, own))
	writeUp := origin.accept().expect(post)
	read := start(c, with(get, own))
	readUp := origin.accept().expect(get)
	writeUp.send("HTTP/1.1 204 Done\nConnection: close\n\n")
	readUp.send(ok)

	check(t, script.Close())
	check(t, testbed.Await(func() error {
		if out, err := p.Run("status", "--json"); !regexp.MustCompile(`wasted": ?2\b`).MatchString(out) {
			return errors.Join(err, errors.New("two replies are not yet dropped: "+out))
		}
		return nil
	}))
	c.send(with(get, "Hookproxy-Claim: "+read))
	readUp.expect(get).send("HTTP/1.1 200 OK\nContent-Length: 5\n\nfresh")
	c.expectReply(http.StatusOK, "fresh")
	c.send(with(post, "Hookproxy-Claim: "+write)).expectReply(http.StatusGone, "expired")
	origin.expectConnections(2)
}
