package network

import (
	"maps"
	"strings"
	"testing"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/experiment/steps/cloud"
	"github.com/relapse/relapse/internal/testenv/azuretest"
	"github.com/relapse/relapse/internal/testenv/steptest"
)

func TestPreflightRefusesOnlyGrowth(t *testing.T) {
	kinds := Kinds()
	maps.Copy(kinds, cloud.Kinds())
	arm := steptest.InCloud(t, azuretest.Start(t, 1).Client, kinds)
	const pool = `armRequest: {of: {azure: agentPools}, from: current, body: {properties: `
	arm.Do(`preflightScaleUps: {}`)
	arm.Do(`armRequest: {of: {azure: virtualNetworks}, path: subnets/aks-apiserver-subnet, body: {properties: {addressPrefix: 10.231.0.0/24}}}`)
	arm.Do(pool + `{count: 2}}}`)
	arm.Do(`armRequest: {of: {azure: virtualNetworks}, path: subnets/mine, body: {properties: {addressPrefix: 10.230.0.0/24}}}`)
	arm.Do(pool + `{nodeLabels: {a: b}}}}`)
	arm.Do(pool + `{count: 1}}}`)

	for _, growth := range []string{
		pool + `{count: 2}}}`,
		`armRequest: {of: {azure: managedClusters}, from: current, body: {properties: {agentPoolProfiles: [{name: system, count: 2}]}}}`,
		`armRequest: {of: {azure: managedClusters}, path: agentPools/more, body: {properties: {count: 1}}}`,
	} {
		if _, err := arm.Try(growth); azure.Code(err) != "SubnetsAtRisk" || !strings.Contains(err.Error(), "the subnets mine (empty") {
			t.Errorf("%s: %v", growth, err)
		}
	}

	arm.Do(`injectARMFault: {kind: fail, status: 403, operation: "*/virtualNetworks/read"}`)
	if _, err := arm.Try(pool + `{count: 2}}}`); azure.Status(err) != 403 {
		t.Errorf("a preflight that cannot read the network gave %v", err)
	}
}
