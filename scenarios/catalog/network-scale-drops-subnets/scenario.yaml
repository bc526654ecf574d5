apiVersion: relapse/v1
kind: Scenario
name: network-scale-drops-subnets
summary: A scale-up writes back only the subnets that AKS made, trips over a firewall's and leaves the cluster Failed.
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
      path: subnets/firewall
      body: {properties: {addressPrefix: 10.230.0.0/24}}
  - armRequest:
      path: Microsoft.Network/networkInterfaces/firewall
      with:
        subnet: {azure: subnets, name: firewall}
      body:
        location: "${{ region }}"
        properties:
          ipConfigurations:
            - name: inside
              properties: {subnet: {id: $(subnet)}}
  - armRequest:
      of: {azure: virtualNetworks}
      path: subnets/spare
      body: {properties: {addressPrefix: 10.230.1.0/24}}
  - armRequest:
      of: {azure: routeTables}
      path: routes/through-firewall
      body:
        properties: {addressPrefix: 0.0.0.0/0, nextHopType: VirtualAppliance, nextHopIpAddress: 10.230.0.4}
  - armRequest:
      of: {azure: networkSecurityGroups}
      path: securityRules/from-firewall
      body:
        properties:
          priority: 400
          direction: Inbound
          access: Allow
          protocol: Tcp
          sourceAddressPrefix: 10.230.0.0/24
          sourcePortRange: "*"
          destinationAddressPrefix: "*"
          destinationPortRange: "443"
fault:
  - scalePool: {name: system, count: 2}
    mayFail: [InUseSubnetCannotBeDeleted]
expect:
  - name: the cluster does not fail
    always:
      of: {azure: managedClusters}
      each: object.properties.provisioningState != "Failed"
      for: 1s
  - name: the cluster has as many nodes as it reports
    eventually:
      of: {azure: managedClusters}
      with:
        nodes: {apiVersion: v1, kind: Node, selector: agentpool}
      each: object.properties.agentPoolProfiles[0].count == size(nodes)
      within: 2s
keep:
  - name: the scale-up gives two nodes
    eventually:
      of: {apiVersion: v1, kind: Node, selector: agentpool}
      all: size(objects) == 2
      within: reconcile
  - name: every subnet stays
    preserved:
      of: {azure: subnets}
      value: object.properties.?addressPrefix
      for: 1s
  - name: every route stays
    preserved:
      of: {azure: routes}
      value: object.properties
      for: 1s
  - name: every security rule stays
    preserved:
      of: {azure: securityRules}
      value: object.properties
      for: 1s
