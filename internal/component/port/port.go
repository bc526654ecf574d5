// Package port reserves loopback ports for programs that must be told theirs.
package port

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
	"time"
)

// Neither Linux nor macOS hands out a port of this range by itself, so none is
// taken between its reservation and its use, nor while its program restarts.
const first, last = 20000, 29999

// Port is a TCP port that no other run of relapse will choose.
type Port struct {
	Number int
	// claim is the UDP port of the same number: a lock that all processes and
	// users see, that needs no file, and that dies with its holder. It is
	// connected to itself, so it receives nothing.
	claim *net.UDPConn
}

// Reserve finds a free port.
func Reserve() (*Port, error) { return reserveIn(first, last) }

// Await reserves the port that a program insists on, once no other arm or run holds it.
func Await(ctx context.Context, number int) (*Port, error) {
	for {
		p, err := reserve(number)
		if !errors.Is(err, errClaimed) {
			return p, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for port %d: %w", number, context.Cause(ctx))
		case <-time.After(100 * time.Millisecond):
		}
	}
}

var errClaimed = errors.New("another run of relapse holds the port")

func reserveIn(first, last int) (p *Port, err error) {
	size := last - first + 1
	offset := rand.IntN(size)
	for i := range size {
		if p, err = reserve(first + (offset+i)%size); err == nil {
			return p, nil
		}
	}
	return nil, fmt.Errorf("no loopback port from %d to %d is free: %w", first, last, err)
}

func reserve(number int) (*Port, error) {
	address := &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: number}
	claim, err := net.DialUDP("udp4", address, address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, errClaimed
	} else if err != nil {
		return nil, err
	}
	probe, err := net.Listen("tcp4", address.String())
	if err != nil {
		claim.Close()
		return nil, err
	}
	probe.Close()
	return &Port{Number: number, claim: claim}, nil
}

// String returns the number.
func (p *Port) String() string { return strconv.Itoa(p.Number) }

// Address returns host:port.
func (p *Port) Address() string { return "127.0.0.1:" + p.String() }

// Release lets others choose the port.
func (p *Port) Release() { p.claim.Close() }
