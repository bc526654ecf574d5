// Package survey reads what the rules of relapse check need from a live cluster and
// from Azure. It sends nothing but GETs, and records which of them were refused.
package survey

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/diagnose/inventory"
	"github.com/relapse/relapse/internal/kube"
)

// sink takes one JSON document. Documents with the same name arrive consecutively.
type sink func(name string, document []byte) error

// Collect adds a cluster, and Azure unless az is nil, to the inventory. A kind that it
// may not list is recorded as a gap. It fails if the cluster does not answer at all.
func Collect(ctx context.Context, cluster *kube.Client, az *azure.Client, inv *inventory.Inventory) error {
	s := &surveyor{emit: func(_ string, document []byte) error { return inv.Add("", document) }}
	if err := s.version(ctx, cluster); err != nil {
		return err
	}
	return s.run(ctx, cluster, az)
}

type surveyor struct {
	emit   sink
	unread []unread
}

// unread is a gap in the form that the inventory reads.
type unread struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Of         string `json:"of"`
	Why        string `json:"why"`
	Supply     string `json:"supply,omitempty"`
}

func (s *surveyor) missed(kind, why, supply string) {
	s.unread = append(s.unread, unread{"relapse/v1", inventory.UnreadKind, kind, why, supply})
}

// run reads Azure before Kubernetes. A disk that is attached between the two reads
// then appears only in Kubernetes' records, and is not mistaken for an orphan. Its
// VolumeAttachment is too new to count as missing in Azure.
func (s *surveyor) run(ctx context.Context, cluster *kube.Client, az *azure.Client) error {
	if az != nil && az.Cluster != "" {
		if err := s.azure(ctx, az); err != nil {
			return err
		}
	}
	if cluster != nil {
		if err := s.kubernetes(ctx, cluster); err != nil {
			return err
		}
	}
	if len(s.unread) > 0 && ctx.Err() == nil {
		return s.emitValue("unread", s.unread)
	}
	return ctx.Err()
}

func (s *surveyor) emitValue(name string, value any) error {
	document, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return s.emit(name, document)
}
