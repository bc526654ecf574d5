apiVersion: relapse/v1
kind: Scenario
name: network-scale-drops-empty-subnet
summary: A scale-up succeeds, and deletes an empty subnet without a word.
incident: https://github.com/Azure/AKS/issues/349
labels: [network]
subject: azure
needs: [azure, azure-emulator, nodes]
params:
  subnets: preserve
control:
  params: {subnets: regenerate}

setup:
  - setProvider: {subnets: "${{ subnets }}"}
  - armRequest:
      of: {azure: virtualNetworks}
      path: subnets/spare
      body: {properties: {addressPrefix: 10.230.1.0/24}}
fault:
  # No mayFail: the point is that nothing fails.
  - scalePool: {name: system, count: 2}
expect:
  - name: every subnet stays
    preserved:
      of: {azure: subnets}
      value: object.properties.?addressPrefix
      for: 1s
keep:
  - name: the scale-up gives two nodes
    eventually:
      of: {apiVersion: v1, kind: Node, selector: agentpool}
      all: size(objects) == 2
      within: reconcile
