apiVersion: relapse/v1
kind: Scenario
name: network-terraform-drops-route-table
summary: An apply that is meant to change a network's tag takes away the route table that was attached to its subnet.
incident: https://github.com/hashicorp/terraform-provider-azurerm/issues/4719
labels: [network, lost-update, terraform]
subject: terraform-provider-azurerm
needs: [azure, node-resource-group]

setup:
  - armRequest:
      path: Microsoft.Network/routeTables/egress
      body: {location: "${{ region }}"}
  - terraform:
      module: &module ../network-terraform-drops-subnet/network
      vars: {owner: platform, subnets: &subnets {workers: 10.100.0.0/24}}
  # As AKS does for a cluster with kubenet.
  - armRequest:
      of: &workers {azure: subnets, name: workers}
      from: current
      with:
        routes: {azure: routeTables, name: egress}
      body: {properties: {routeTable: {id: $(routes)}}}

guard:
  - preflight: {command: [relapse, preflight]}

fault:
  - terraform:
      module: *module
      vars: {owner: networking, subnets: *subnets}
    mayFail: [PreflightFailed]

# Once the module declares the route table, the same change must go through.
exercise:
  - terraform:
      module: *module
      vars: {owner: networking, subnets: *subnets, routed: [workers]}

expect:
  - name: the subnet keeps its route table
    always:
      of: *workers
      each: has(object.properties.routeTable)
      for: 1s

keep:
  - name: the refusal names the route table
    eventually:
      of: {apiVersion: v1, kind: Event}
      all: objects.exists_one(e, e.reason == "PreflightFailed" && e.message.contains("egress"))
      within: reconcile
  - name: the sound apply changes the tag
    eventually:
      of: {azure: virtualNetworks, name: shared}
      each: object.tags.owner == "networking"
      within: reconcile
