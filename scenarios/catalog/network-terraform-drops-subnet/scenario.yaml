apiVersion: relapse/v1
kind: Scenario
name: network-terraform-drops-subnet
summary: An apply that is meant to change a network's tag deletes the subnet that another team has added.
incident: https://github.com/Azure/AKS/issues/349
labels: [network, lost-update, terraform]
subject: terraform-provider-azurerm
needs: [azure, node-resource-group]

setup:
  - terraform:
      module: network
      vars: {owner: platform, subnets: {workers: 10.100.0.0/24}}
  - armRequest:
      of: {azure: virtualNetworks, name: shared}
      path: subnets/firewall
      body: {properties: {addressPrefix: 10.100.1.0/24}}

guard:
  - preflight: {command: [relapse, preflight]}

fault:
  - terraform:
      module: network
      vars: {owner: networking, subnets: {workers: 10.100.0.0/24}}
    mayFail: [PreflightFailed]

# Once the module declares the subnet, the same change must go through.
exercise:
  - terraform:
      module: network
      vars: {owner: networking, subnets: {workers: 10.100.0.0/24, firewall: 10.100.1.0/24}}

expect:
  - name: the other team's subnet stays
    always:
      of: {azure: subnets, name: firewall}
      all: size(objects) == 1
      for: 1s

keep:
  - name: the refusal names that subnet
    eventually:
      of: {apiVersion: v1, kind: Event}
      all: objects.exists_one(e, e.reason == "PreflightFailed" && e.message.contains("firewall"))
      within: reconcile
  - name: the sound apply changes the tag
    eventually:
      of: {azure: virtualNetworks, name: shared}
      each: object.tags.owner == "networking"
      within: reconcile
