package aks

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/target/readiness"
	"github.com/relapse/relapse/internal/target/shared"
)

// Check implements readiness.Checker.
func (t *target) Check(ctx context.Context, run readiness.Demand) readiness.Report {
	if t.config.Cluster != "" {
		return t.checkExisting(ctx, run)
	}
	report := t.checkSubscription(ctx)
	if report[0].State == readiness.Stops {
		return report // without a sign-in, every other check would say the same
	}
	regions := make([]readiness.Report, len(t.config.Regions))
	var reading sync.WaitGroup
	for i, region := range t.config.Regions {
		reading.Go(func() {
			offer := t.offerIn(ctx, region)
			for _, version := range t.versions() {
				regions[i] = append(regions[i], offer.checkVersion(version))
			}
			regions[i] = append(regions[i], offer.checkMachines(t.vmSize(), t.peakMachines())...)
		})
	}
	reading.Wait()
	return slices.Concat(report, slices.Concat(regions...))
}

// preflight makes the checks of one arm, before its cluster is created.
func (t *target) preflight(ctx context.Context, at slot, scenario string) error {
	report, _ := t.subscription.Do(ctx, struct{}{}, func() (readiness.Report, error) { return t.checkSubscription(ctx), nil })
	if err := report.Enforce(t.warn); err != nil {
		return err
	}
	offer := t.offerIn(ctx, at.region)
	return append(offer.checkMachines(t.vmSize(), systemNodes+t.config.PoolMachines[scenario]), offer.checkVersion(at.version)).Enforce(t.warn)
}

// warn says each thing once, though every arm finds it.
func (t *target) warn(text string) {
	if _, said := t.warned.LoadOrStore(text, true); !said {
		t.config.Status(text)
	}
}

// peakMachines is the most that the run has at once in a region.
func (t *target) peakMachines() int {
	most := 0
	for machines := range maps.Values(t.config.PoolMachines) {
		most = max(most, machines)
	}
	return (systemNodes + most) * len(t.versions())
}

func (t *target) checkSubscription(ctx context.Context) readiness.Report {
	report := readiness.Report{shared.CheckSignIn(ctx, t.azure)}
	if !report.Ready() {
		return report
	}
	actions := []string{
		"Microsoft.Resources/subscriptions/resourceGroups/write", "Microsoft.Resources/subscriptions/resourceGroups/delete",
		"Microsoft.ContainerService/managedClusters/write", shared.ReadCluster, shared.ListCredentials,
	}
	if t.peakMachines() > systemNodes*len(t.versions()) {
		actions = append(actions, shared.WritePool, shared.DeletePool)
	}
	report = append(report, shared.CheckAzureRights(ctx, t.azure, t.azure.SubscriptionID(), actions...))
	for _, provider := range []string{"Microsoft.ContainerService", "Microsoft.Compute", "Microsoft.Network"} {
		report = append(report, t.checkProvider(ctx, provider))
	}
	return report
}

func (t *target) checkProvider(ctx context.Context, provider string) readiness.Finding {
	const subject = "provider"
	state, err := t.azure.Registration(ctx, provider)
	switch {
	case err != nil:
		return readiness.Unknown(subject, fmt.Errorf("%s: %w", provider, err))
	case strings.EqualFold(state, "Registered"):
		return readiness.Fine(subject, "%s is registered", provider)
	}
	finding := readiness.Finding{State: readiness.Stops, Subject: subject, Seen: provider + " is " + state,
		Mend: fmt.Sprintf("run `az provider register --wait --namespace %s --subscription %s`", provider, t.azure.Subscription)}
	if strings.EqualFold(state, "Registering") { // it may be done already in the regions of this run
		finding.State = readiness.Likely
	}
	return finding
}

func (t *target) checkExisting(ctx context.Context, run readiness.Demand) readiness.Report {
	az, report := shared.CheckManagedCluster(ctx, t.azure, t.config.ResourceGroup, t.config.Cluster, run.Writes && run.Azure, shared.ListCredentials)
	if !report.Ready() {
		return report
	}
	access, err := az.Access(ctx, func(string) {})
	if err != nil {
		return append(report, readiness.Finding{State: readiness.Stops, Subject: "API server", Seen: err.Error(), Mend: "check that the cluster is running"})
	}
	_, inside := shared.CheckCluster(ctx, access.Kube, run.Writes)
	return append(report, inside...)
}

// offerIn is read once, so that its quota is what was free before the run created anything there.
func (t *target) offerIn(ctx context.Context, region string) offer {
	found, err := t.offers.Do(ctx, region, func() (offer, error) { return readOffer(ctx, t.azure, region), nil })
	if err != nil {
		return offer{region: region, versionsErr: err, sizesErr: err, quotaErr: err}
	}
	return found
}

func readOffer(ctx context.Context, az *azure.Client, region string) offer {
	o := offer{region: region}
	var reading sync.WaitGroup
	reading.Go(func() { o.versions, o.versionsErr = az.Versions(ctx, region) })
	reading.Go(func() { o.sizes, o.sizesErr = az.Sizes(ctx, region) })
	reading.Go(func() { o.free, o.quotaErr = az.FreeQuota(ctx, region) })
	reading.Wait()
	return o
}
