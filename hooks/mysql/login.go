package mysql

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/subtle"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
)

const (
	// loginTimeout is how long a client may take over its part of a login, as a server's connect_timeout.
	loginTimeout = 10 * time.Second

	// sessionCapabilities change what the server does, so clients that differ in them share no connection.
	sessionCapabilities = proto.CLIENT_FOUND_ROWS | proto.CLIENT_NO_SCHEMA | proto.CLIENT_ODBC |
		proto.CLIENT_LOCAL_FILES | proto.CLIENT_IGNORE_SPACE | proto.CLIENT_INTERACTIVE |
		proto.CLIENT_MULTI_STATEMENTS | proto.CLIENT_MULTI_RESULTS | proto.CLIENT_PS_MULTI_RESULTS |
		proto.CLIENT_CAN_HANDLE_EXPIRED_PASSWORDS
	// offeredCapabilities are those of the upstream's that clients are offered.
	offeredCapabilities = sessionCapabilities | proto.CLIENT_LONG_PASSWORD | proto.CLIENT_LONG_FLAG |
		proto.CLIENT_CONNECT_WITH_DB | proto.CLIENT_PROTOCOL_41 | proto.CLIENT_IGNORE_SIGPIPE |
		proto.CLIENT_TRANSACTIONS | proto.CLIENT_RESERVED | proto.CLIENT_SECURE_CONNECTION |
		proto.CLIENT_PLUGIN_AUTH | proto.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA

	// keyBits leaves room for a password of 256 bytes, the longest that MySQL takes.
	keyBits = 2560
)

// passwordKey is what clients encrypt a password with where the connection is not private. It lives in memory only.
var passwordKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, keyBits) })

// greet sends the greeting, and reads the client's answer.
func (c *client) greet() (wire.Login, error) {
	theirs, err := c.hook.greeting()
	if err != nil {
		refusal := *explain(err)
		refusal.State = "" // the client's capabilities are not known yet
		return wire.Login{}, &refusal
	}
	ours := *theirs
	ours.ConnectionID = c.id
	ours.Capabilities &= offeredCapabilities
	if c.hook.listenerTLS != nil {
		ours.Capabilities |= proto.CLIENT_SSL
	}
	if ours.Plugin != proto.AUTH_CACHING_SHA2_PASSWORD {
		ours.Plugin = proto.AUTH_NATIVE_PASSWORD
	}
	_, _ = rand.Read(c.scramble[:]) // never fails
	for i, b := range c.scramble {
		c.scramble[i] = '%' + b%('~'-'%') // some clients take the scramble for text
	}
	ours.Scramble = c.scramble
	c.put(ours.Append(c.start()))

	_ = c.SetDeadline(time.Now().Add(loginTimeout))
	p, err := c.converse()
	if err == nil && c.hook.listenerTLS != nil && wire.IsTLSRequest(p) {
		if err = c.StartTLSServer(context.Background(), c.hook.listenerTLS); err != nil {
			return wire.Login{}, fmt.Errorf("TLS with the client: %w", err)
		}
		p, err = c.read(maxLoginPacket)
	}
	if err != nil {
		return wire.Login{}, err
	}
	login, err := wire.ParseLogin(p, ours.Capabilities)
	if err != nil {
		return login, &wire.Error{Code: proto.ER_HANDSHAKE_ERROR, State: "08S01", Message: "Bad handshake"}
	}
	c.capabilities = login.Capabilities
	return login, nil
}

// logIn checks a login, gives the client a new session, and answers.
func (c *client) logIn(login wire.Login) error {
	_ = c.SetDeadline(time.Now().Add(loginTimeout))
	password, err := c.learnPassword(login)
	_ = c.SetDeadline(time.Time{})
	if err != nil {
		return err
	}
	id := identity{login.User, password, login.Capabilities & sessionCapabilities, login.Collation}
	if a, known := c.hook.accounts.get(id); known {
		c.hook.pool.TryBorrow(a, lookout{})
	}
	r, err := c.hook.join(id)
	if err != nil {
		return explain(err)
	}
	if r.bySocket && c.co.Peer.UID != os.Geteuid() && !c.hook.table.LendSocketAuth {
		r.leave()
		return denied(login.User, "the server admits it by the proxy's system user, which is not lent to others; see lend_socket_auth")
	}
	c.enter(r)
	if login.Schema == "" {
		c.answerOK()
		return nil
	}
	c.call = call{command: proto.COM_INIT_DB, args: []byte(login.Schema), info: &initDB, atLogin: true, began: now(), reading: c.state}
	if err = c.use(c.call.args); err != nil && !errors.Is(err, errHangUp) {
		return explain(err)
	}
	return err
}

// lookout borrows nothing. It looks at idle connections, so that a login does
// not succeed here after the upstream has gone down.
type lookout struct{}

// Rate refuses the connection.
func (lookout) Rate(u *upstream) int {
	const every = 5 * time.Millisecond
	if t := now(); t-u.hook.lookedOut.get() > every {
		u.hook.lookedOut.set(t)
		u.Quiet()
	}
	return -1
}

func denied(user, why string) *wire.Error {
	return &wire.Error{Code: proto.ER_ACCESS_DENIED_ERROR, State: "28000", Message: fmt.Sprintf("Access denied for user '%s': hookproxy: %s", user, why)}
}

// learnPassword finds the password that the client means. A scramble is enough
// for one that is already known. Otherwise the client is asked for the password
// itself, since a scramble cannot open further connections.
func (c *client) learnPassword(login wire.Login) (password string, err error) {
	const native, sha2 = proto.AUTH_NATIVE_PASSWORD, proto.AUTH_CACHING_SHA2_PASSWORD
	candidates, _ := c.hook.passwords.get(login.User)
	listed, isListed := c.hook.listed[login.User]
	if isListed {
		candidates = append(slices.Clip(candidates), listed)
	}
	canSwitch := login.Capabilities&proto.CLIENT_PLUGIN_AUTH != 0
	if login.Plugin != native && login.Plugin != sha2 {
		login.Plugin, login.Auth = native, nil
	}
	// An empty answer may also mean that the client waits to be told the plugin.
	if canSwitch && isBlank(login.Auth) {
		if login.Auth, err = c.switchTo(login.Plugin); err != nil {
			return "", err
		}
	}
	if isBlank(login.Auth) {
		return "", nil
	}
	for _, candidate := range candidates {
		if subtle.ConstantTimeCompare(login.Auth, scramble(login.Plugin, c.scramble[:], candidate)) == 1 {
			if login.Plugin == sha2 {
				c.put(append(c.start(), proto.MORE_DATE_HEADER, proto.CACHE_SHA2_FAST_AUTH))
			}
			return candidate, nil
		}
	}
	if !canSwitch {
		return "", denied(login.User, "the password is wrong, or this client is too old for a user that is not in the users setting")
	}
	if login.Plugin != sha2 {
		if _, err = c.switchTo(sha2); err != nil {
			return "", err
		}
	}
	c.put(append(c.start(), proto.MORE_DATE_HEADER, proto.CACHE_SHA2_FULL_AUTH))
	p, err := c.converse()
	if err != nil {
		return "", err
	}
	return c.receivePassword(login.User, p)
}

func isBlank(auth []byte) bool { return len(auth) == 0 || len(auth) == 1 && auth[0] == 0 }

func (c *client) switchTo(plugin string) ([]byte, error) {
	c.put(wire.AppendAuthSwitch(c.start(), plugin, c.scramble[:]))
	return c.converse()
}

// receivePassword takes a client's answer to the demand for its password: that password, or a request for the key.
func (c *client) receivePassword(user string, p []byte) (string, error) {
	if len(p) == 1 && (p[0] == sha2KeyRequest || p[0] == sha256KeyRequest) {
		// RSA needs a deep stack, which must not stay with an idle client.
		done := make(chan error)
		go func() {
			var err error
			p, err = c.decryptPassword()
			done <- err
		}()
		if err := <-done; errors.Is(err, rsa.ErrDecryption) {
			return "", denied(user, "the password could not be decrypted")
		} else if err != nil {
			return "", err
		}
	} else if c.TLS() == nil && !c.co.Peer.IsUnix() {
		return "", denied(user, "the client must ask the proxy for its RSA key, and not use the server's")
	}
	return string(bytes.TrimSuffix(p, []byte{0})), nil
}

func (c *client) decryptPassword() ([]byte, error) {
	key, err := passwordKey()
	if err != nil {
		return nil, err
	}
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	if err != nil {
		return nil, err
	}
	_ = c.SetDeadline(time.Now().Add(loginTimeout))
	c.put(append(append(c.start(), proto.MORE_DATE_HEADER), pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})...))
	p, err := c.converse()
	if err != nil {
		return nil, err
	}
	if p, err = rsa.DecryptOAEP(sha1.New(), nil, key, p, nil); err != nil {
		return nil, err
	}
	return proto.Xor(p, c.scramble[:]), nil
}
