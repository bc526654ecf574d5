apiVersion: relapse/v1
kind: Scenario
name: network-scale-canary
summary: A scale-up leaves alone a subnet that a user added to the cluster's own network.
incident: https://github.com/Azure/AKS/issues/349
labels: [network, canary]
subject: azure
needs: [azure, nodes, node-resource-group]
params:
  pool: netcanary
  # Free in the 10.224.0.0/12 that AKS gives a network of its own making.
  addressPrefix: 10.230.250.0/24

setup:
  - createPool: {name: "${{ pool }}", count: 1}
  - armRequest:
      of: {azure: virtualNetworks, name: aks-vnet-*}
      path: subnets/${{ namespace }}
      body: {properties: {addressPrefix: "${{ addressPrefix }}"}}
exercise:
  - scalePool: {name: "${{ pool }}", count: 2}
expect:
  - name: the added subnet stays
    preserved:
      of: {azure: subnets, name: "${{ namespace }}"}
      value: object.properties.?addressPrefix
  - name: the pool does not fail
    always:
      of: {azure: agentPools, name: "${{ pool }}"}
      each: object.properties.provisioningState != "Failed"
keep:
  - name: the scale-up gives two nodes
    eventually:
      of: {apiVersion: v1, kind: Node, selector: "kubernetes.azure.com/agentpool=${{ pool }}"}
      all: size(objects) == 2
      within: node-ready
