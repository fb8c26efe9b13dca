package wire

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"time"
)

const (
	// greeting never changes, so that two versions get far enough to say that they differ.
	greeting   = "gopipe\r\n"
	nonceBytes = 32
	// handshakeTime is how long an unproven peer may hold a connection.
	handshakeTime = 10 * time.Second
)

var (
	errStranger    = errors.New("what answers there is not gopipe")
	errWrongSecret = errors.New("the process there has another secret or belongs to another job")
)

// credentials are what the processes of one job have in common.
type credentials struct{ secret, job string }

// proof binds the role, so that neither end can send the other's proof back.
func (c credentials) proof(role byte, hubNonce, callerNonce []byte) []byte {
	mac := hmac.New(sha256.New, []byte(c.secret))
	mac.Write(slices.Concat([]byte{role}, hubNonce, callerNonce, []byte(c.job)))
	return mac.Sum(nil)
}

func nonce() []byte {
	fresh := make([]byte, nonceBytes)
	_, _ = rand.Read(fresh) // never fails
	return fresh
}

// challenge is the hub's side. It reads a fixed number of bytes, and proves nothing to a stranger.
func (c credentials) challenge(conn io.ReadWriter) error {
	own := nonce()
	if _, err := conn.Write(slices.Concat([]byte(greeting), own)); err != nil {
		return err
	}
	answer := make([]byte, nonceBytes+sha256.Size)
	if _, err := io.ReadFull(conn, answer); err != nil {
		return err
	}
	theirs, proof := answer[:nonceBytes], answer[nonceBytes:]
	if !hmac.Equal(proof, c.proof('c', own, theirs)) {
		_, _ = conn.Write(make([]byte, sha256.Size)) // a courtesy: it tells a refusal from a lost connection
		return errWrongSecret
	}
	_, err := conn.Write(c.proof('h', own, theirs))
	return err
}

// answer is the caller's side. It sends nothing to a service that is not a hub.
func (c credentials) answer(conn io.ReadWriter) error {
	opening := make([]byte, len(greeting)+nonceBytes)
	if _, err := io.ReadFull(conn, opening); err != nil {
		return err
	}
	if string(opening[:len(greeting)]) != greeting {
		return errStranger
	}
	own, theirs := nonce(), opening[len(greeting):]
	if _, err := conn.Write(slices.Concat(own, c.proof('c', theirs, own))); err != nil {
		return err
	}
	proof := make([]byte, sha256.Size)
	if _, err := io.ReadFull(conn, proof); err != nil {
		return err
	}
	if !hmac.Equal(proof, c.proof('h', theirs, own)) {
		return errWrongSecret
	}
	return nil
}
