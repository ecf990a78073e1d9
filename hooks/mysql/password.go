package mysql

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/subtle"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"sync"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

const (
	native = proto.AUTH_NATIVE_PASSWORD
	sha2   = proto.AUTH_CACHING_SHA2_PASSWORD

	// keyBits leaves room for a password of 256 bytes, the longest that MySQL takes.
	keyBits = 2560
	// newcomerWait bounds the wait for another first login of the same user.
	newcomerWait = 3 * time.Second
)

// passwordKey is what clients encrypt a password with where the connection is not private. It lives in memory only.
var passwordKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, keyBits) })

// learnPassword finds the password that the client means. A scramble is enough
// for one that is already known. Otherwise the client is asked for the password
// itself, since a scramble cannot open further connections.
func (c *client) learnPassword(login wire.Login) (password string, err error) {
	canSwitch := login.Capabilities&proto.CLIENT_PLUGIN_AUTH != 0
	if login.Plugin != native && login.Plugin != sha2 {
		login.Plugin, login.Auth = native, nil
	}
	// An empty answer may also mean that the client waits to be told the plugin.
	if canSwitch && isBlank(login.Auth) {
		auth, err := c.switchTo(login.Plugin)
		if err != nil {
			return "", err
		}
		login.Auth = bytes.Clone(auth)
	}
	if isBlank(login.Auth) {
		return "", nil
	}
	password, known := c.knownPassword(login)
	if !known && canSwitch {
		c.hook.newcomers.enter(login.User, c)
		password, known = c.knownPassword(login)
	}
	switch {
	case known && login.Plugin == sha2:
		c.put(append(c.start(), proto.MORE_DATE_HEADER, proto.CACHE_SHA2_FAST_AUTH))
	case !known && !canSwitch:
		return "", denied(login.User, "the password is wrong, or this client is too old for a user that is not in the users setting")
	case !known:
		return c.demandPassword(login)
	}
	return password, nil
}

func (c *client) knownPassword(login wire.Login) (string, bool) {
	candidates, _ := c.hook.passwords.get(login.User)
	if listed, isListed := c.hook.listed[login.User]; isListed {
		candidates = append(slices.Clip(candidates), listed)
	}
	for _, candidate := range candidates {
		if subtle.ConstantTimeCompare(login.Auth, scramble(login.Plugin, c.scramble[:], candidate)) == 1 {
			return candidate, true
		}
	}
	return "", false
}

func (c *client) demandPassword(login wire.Login) (password string, err error) {
	var p []byte
	// The C libraries, which have this flag, can be relied on to fetch an RSA key only for the older plugin. For the
	// newer, MySQL's gives up, and MariaDB's sends the password in clear whenever it would have liked TLS.
	if c.unoffered&proto.CLIENT_SESSION_TRACK != 0 && !c.private() {
		p, err = c.switchTo(proto.AUTH_SHA256_PASSWORD)
	} else {
		if login.Plugin != sha2 {
			if _, err = c.switchTo(sha2); err != nil {
				return "", err
			}
		}
		c.put(append(c.start(), proto.MORE_DATE_HEADER, proto.CACHE_SHA2_FULL_AUTH))
		p, err = c.converse()
	}
	if err != nil {
		return "", err
	}
	return c.receivePassword(login.User, p)
}

// private reports whether nobody can listen in on the client's connection.
func (c *client) private() bool { return c.co.Client.TLS() != nil || c.co.Peer.IsUnix() }

// newcomers lets one login of a user hand over its password, while the others wait to have their scrambles checked
// against it. That spares RSA work, and the threads of a libmariadb program fail if all load the plugin at once.
type newcomers struct {
	mu     sync.Mutex
	byUser map[string]newcomer
}

type newcomer struct {
	client *client
	done   chan struct{}
}

// enter makes c the user's newcomer, or waits for the one there is.
func (n *newcomers) enter(user string, c *client) {
	n.mu.Lock()
	first, busy := n.byUser[user]
	if !busy {
		if n.byUser == nil {
			n.byUser = map[string]newcomer{}
		}
		n.byUser[user] = newcomer{c, make(chan struct{})}
	}
	n.mu.Unlock()
	if busy {
		select {
		case <-first.done:
		case <-time.After(newcomerWait):
		}
	}
}

func (n *newcomers) leave(user string, c *client) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if first := n.byUser[user]; first.client == c {
		delete(n.byUser, user)
		close(first.done)
	}
}

func isBlank(auth []byte) bool { return len(auth) == 0 || len(auth) == 1 && auth[0] == 0 }

func (c *client) switchTo(plugin string) ([]byte, error) {
	c.put(wire.AppendAuthSwitch(c.start(), plugin, c.scramble[:]))
	return c.converse()
}

// receivePassword takes a client's answer to the demand for its password: that password, or a request for the key.
func (c *client) receivePassword(user string, p []byte) (string, error) {
	if len(p) == 1 && (p[0] == sha2KeyRequest || p[0] == sha256KeyRequest) {
		err := socket.OnSpareStack(func() (err error) {
			p, err = c.decryptPassword()
			return err
		})
		if errors.Is(err, rsa.ErrDecryption) {
			return "", denied(user, "the password could not be decrypted")
		} else if err != nil {
			return "", err
		}
	} else if !c.private() && bytes.IndexByte(p, 0) != len(p)-1 {
		// It is not the password in clear, so it is for another key.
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
