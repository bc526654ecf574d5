package world

import (
	"context"
	"net/netip"
)

// Network is the network between a world's nodes. Each node is an instance of a pool.
type Network interface {
	// Block makes a node drop every packet from or to the given addresses, its pods' included.
	Block(ctx context.Context, node string, addresses []netip.Prefix) error
	// UnblockCommand returns a command that ends all of a node's blocks. It succeeds
	// if there are none, and if the node is gone.
	UnblockCommand(node string) ([]string, error)
	// Reaches says whether anything at the address answers the node.
	Reaches(ctx context.Context, node string, address netip.Addr) (bool, error)
}
