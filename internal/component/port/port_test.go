package port

import (
	"net"
	"testing"
)

// The claim is the kernel's, so it binds another process as it binds this one.
func TestAPortIsGivenOutOnce(t *testing.T) {
	p, err := Reserve()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := reserveIn(p.Number, p.Number); err == nil {
		t.Error("a reserved port was reserved again")
	}
	listener, err := net.Listen("tcp", p.Address())
	if err != nil {
		t.Fatalf("the holder cannot use its port: %v", err)
	}
	p.Release()
	if _, err := reserveIn(p.Number, p.Number); err == nil {
		t.Error("a port with a listener was reserved")
	}
	listener.Close()
	if p, err = reserveIn(p.Number, p.Number); err != nil {
		t.Fatalf("a released port is still taken: %v", err)
	}
	p.Release()
}
