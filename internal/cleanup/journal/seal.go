package journal

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"

	"github.com/relapse/relapse/internal/text/nested"
)

// To restore a Secret its data must be kept somewhere. The journal holds it
// encrypted, and the cluster holds the key, in a Secret that goes with the
// scope. Neither tells anything without the other.

func (s *Scope) keyPath() string {
	sum := sha256.Sum256([]byte(s.marking))
	return fmt.Sprintf("%s/secrets/relapse-key-%x", namespacePath("default"), sum[:6])
}

func (s *Scope) seal(ctx context.Context, c *change) error {
	s.keyMu.Lock()
	defer s.keyMu.Unlock()
	if s.key == nil {
		if err := s.makeKey(ctx); err != nil {
			return fmt.Errorf("%s is left alone, because the key to its undo cannot be stored: %w", describeObject(c.Path), err)
		}
	}
	box, err := newBox(s.key)
	if err != nil {
		return err
	}
	plain, err := json.Marshal(c.fields)
	c.fields, c.Sealed = fields{}, box.Seal(nil, nil, plain, []byte(c.Path))
	return err
}

func (s *Scope) makeKey(ctx context.Context) error {
	if err := s.add(ctx, &entry{Kube: &change{Action: created, Path: s.keyPath(), Mark: s.marking}}); err != nil {
		return err
	}
	key := make([]byte, 32)
	rand.Read(key)
	metadata := object{"name": path.Base(s.keyPath())}
	s.mark(metadata)
	secret := object{"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "immutable": true, "data": object{"key": key}}
	if err := submit(context.WithoutCancel(ctx), s.call(http.MethodPost, path.Dir(s.keyPath())), secret); err != nil {
		return err
	}
	s.j.step("changed")
	s.key = key
	return nil
}

func (s *Scope) unseal(ctx context.Context, c *change) (opened fields, err error) {
	if c.Sealed == nil {
		return c.fields, nil
	}
	if s.key == nil {
		secret, err := s.get(ctx, s.keyPath())
		if err != nil {
			return opened, err
		}
		if secret == nil {
			return opened, finalError{fmt.Errorf("its key, %s, is gone", describeObject(s.keyPath()))}
		}
		if s.key, err = base64.StdEncoding.DecodeString(nested.Text(secret, "data", "key")); err != nil {
			return opened, err
		}
	}
	box, err := newBox(s.key)
	if err != nil {
		return opened, err
	}
	plain, err := box.Open(nil, nil, c.Sealed, []byte(c.Path))
	if err != nil {
		return opened, finalError{errors.New("the key in the cluster does not open it")}
	}
	err = decode(plain, &opened)
	// A refusal may quote the object.
	for _, version := range []object{opened.Before, opened.After} {
		s.j.secrets.Object(object{"apiVersion": "v1", "kind": "Secret", "data": version["data"]})
	}
	return opened, err
}

func newBox(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
