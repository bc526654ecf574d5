package controlplane

import (
	"context"
	"fmt"
	"io"
	"net"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
)

// startEtcd runs a one-member etcd in this process, and returns its URL. etcd
// opens no port of its own, for peers or for HTTP: only its gRPC service is
// served, to clients with a certificate.
func (p *Plane) startEtcd(ctx context.Context) (string, error) {
	log, err := p.openLog("etcd")
	if err != nil {
		return "", err
	}
	config := embed.NewConfig()
	config.Dir = p.dir.Join("etcd")
	config.ListenPeerUrls, config.ListenClientUrls = nil, nil
	config.UnsafeNoFsync = true
	// A lone member still waits out one election timeout.
	config.TickMs, config.ElectionMs = 10, 50
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(errorsTo(log))
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return "", fmt.Errorf("start etcd: %w", err)
	}
	p.down.Do(etcd.Close)
	select {
	case <-etcd.Server.ReadyNotify():
	case <-ctx.Done():
		return "", fmt.Errorf("start etcd: %w", context.Cause(ctx))
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("start etcd: %w", err)
	}
	// gRPC's default would hang up on the API server for pinging too often.
	pings := grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: config.GRPCKeepAliveMinTime})
	server := v3rpc.Server(etcd.Server, p.ca.MutualTLS(p.serving), nil, pings)
	go server.Serve(listener) //nolint:errcheck // the API server reports a lost etcd
	p.down.Do(server.Stop)
	return "https://" + listener.Addr().String(), nil
}

func errorsTo(log io.Writer) *zap.Logger {
	encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(log)), zap.ErrorLevel))
}
