package mysql

import (
	"context"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
)

// upstreamCapabilities are asked of every upstream. With the last two, it reports changes to the session after any statement.
const upstreamCapabilities = proto.CLIENT_LONG_PASSWORD | proto.CLIENT_LONG_FLAG | proto.CLIENT_PROTOCOL_41 |
	proto.CLIENT_TRANSACTIONS | proto.CLIENT_SECURE_CONNECTION | proto.CLIENT_PLUGIN_AUTH |
	proto.CLIENT_SESSION_TRACK | proto.CLIENT_DEPRECATE_EOF

// The bytes by which caching_sha2_password and sha256_password ask for the server's RSA key.
const (
	sha256KeyRequest = 1
	sha2KeyRequest   = 2
)

// logIn answers the greeting. The connection starts with no schema.
func (u *upstream) logIn(ctx context.Context, id *identity) error {
	u.plugin = proto.AUTH_NATIVE_PASSWORD
	if u.greeting.Plugin == proto.AUTH_CACHING_SHA2_PASSWORD {
		u.plugin = u.greeting.Plugin
	}
	login := u.login(id)
	if err := u.secure(ctx, &login); err != nil {
		return err
	}
	u.put(login.Append(u.start()))
	return u.authenticate(id.password)
}

// changeUser logs in again on the same connection. The server drops the whole
// session, and unlike COM_RESET_CONNECTION also the schema and role.
func (u *upstream) changeUser() error {
	login := u.login(&u.account.identity)
	u.seq = 0
	u.put(login.AppendChangeUser(u.start()))
	u.statements, u.lastClient = preparedSet{}, nil
	return u.authenticate(u.account.password)
}

func (u *upstream) login(id *identity) wire.Login {
	login := wire.Login{
		Capabilities: (upstreamCapabilities | id.capabilities) & u.greeting.Capabilities,
		Collation:    id.collation, User: id.user, Plugin: u.plugin,
	}
	login.Auth = scramble(u.plugin, u.greeting.Scramble[:], id.password)
	return login
}

// secure switches to TLS if the table asks for it. It never falls back to plain text.
func (u *upstream) secure(ctx context.Context, login *wire.Login) error {
	if u.hook.upstreamTLS == nil {
		return nil
	}
	if u.greeting.Capabilities&proto.CLIENT_SSL == 0 {
		return errors.New("the server does not offer TLS")
	}
	config := u.hook.upstreamTLS.Clone()
	if config.ServerName = u.hook.table.TLSServerName; config.ServerName == "" {
		config.ServerName = u.address.Host()
	}
	login.Capabilities |= proto.CLIENT_SSL
	u.put(append(u.start(), login.Append(nil)[:wire.TLSRequestSize]...))
	return u.StartTLSClient(ctx, config)
}

// scramble answers a challenge of mysql_native_password or caching_sha2_password.
func scramble(plugin string, challenge []byte, password string) []byte {
	if plugin == proto.AUTH_CACHING_SHA2_PASSWORD {
		return proto.CalcCachingSha2Password(challenge[:wire.ScrambleSize], []byte(password))
	}
	return proto.CalcNativePassword(challenge[:wire.ScrambleSize], []byte(password))
}

// authenticate answers the server until it accepts or refuses the login.
func (u *upstream) authenticate(password string) error {
	const maxSteps = 12
	var plugin string
	challenge := u.greeting.Scramble[:]
	for range maxSteps {
		if err := u.Flush(); err != nil {
			return err
		}
		p, err := u.packet()
		var response []byte
		switch {
		case err != nil:
			return err
		case p[0] == proto.OK_HEADER:
			ok, err := wire.ParseOK(p)
			u.status = ok.Status
			return err
		case p[0] == proto.EOF_HEADER:
			if plugin, challenge, err = wire.ParseAuthSwitch(append([]byte(nil), p...)); err != nil && plugin != proto.AUTH_CLEAR_PASSWORD {
				return fmt.Errorf("the account's plugin %q is not supported", plugin)
			}
			response, err = u.respond(plugin, challenge, password)
		case p[0] != proto.MORE_DATE_HEADER || len(p) < 2 || challenge == nil:
			return wire.ErrMalformed
		case p[1] == proto.CACHE_SHA2_FAST_AUTH:
			continue
		case p[1] == proto.CACHE_SHA2_FULL_AUTH:
			response = u.passwordOr(sha2KeyRequest, password)
		default:
			response, err = encryptPassword(p[1:], challenge, password)
		}
		if err != nil {
			return err
		}
		u.put(append(u.start(), response...))
	}
	return wire.ErrMalformed
}

func (u *upstream) respond(plugin string, challenge []byte, password string) ([]byte, error) {
	switch plugin {
	case proto.AUTH_NATIVE_PASSWORD, proto.AUTH_CACHING_SHA2_PASSWORD:
		return scramble(plugin, challenge, password), nil
	case proto.AUTH_MARIADB_ED25519:
		return proto.CalcEd25519Password(challenge, password)
	case proto.AUTH_SHA256_PASSWORD:
		if u.TLS() == nil && password != "" { // this plugin does not trust a unix socket
			return []byte{sha256KeyRequest}, nil
		}
		return append([]byte(password), 0), nil
	case proto.AUTH_CLEAR_PASSWORD:
		if !u.private() {
			return nil, errors.New("the server asks for the password in clear text; set tls = true")
		}
		return append([]byte(password), 0), nil
	}
	return nil, fmt.Errorf("the account's plugin %q is not supported", plugin)
}

// private reports whether nobody can listen in on the connection.
func (u *upstream) private() bool { return u.TLS() != nil || u.address.IsUnix() }

func (u *upstream) passwordOr(keyRequest byte, password string) []byte {
	if u.private() {
		return append([]byte(password), 0)
	}
	return []byte{keyRequest}
}

func encryptPassword(keyPEM, challenge []byte, password string) ([]byte, error) {
	block, _ := pem.Decode(keyPEM)
	if block == nil {
		return nil, wire.ErrMalformed
	}
	key, err := x509.ParsePKIXPublicKey(block.Bytes)
	rsaKey, isRSA := key.(*rsa.PublicKey)
	if err != nil || !isRSA {
		return nil, wire.ErrMalformed
	}
	return proto.EncryptPassword(password, challenge[:wire.ScrambleSize], rsaKey)
}
