apiVersion: relapse/v1
kind: Scenario
name: network-scale-down-clears-failed
summary: After a scale-up has failed over a subnet, scaling back down clears the cluster's Failed state.
incident: https://github.com/Azure/AKS/issues/349
labels: [network]
subject: azure
needs: [azure, azure-emulator, nodes]

setup:
  - setProvider: {subnets: regenerate}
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
fault:
  - scalePool: {name: system, count: 2}
    mayFail: [InUseSubnetCannotBeDeleted]
remedy:
  - scalePool: {name: system, count: 1}
expect:
  - name: the cluster is sound and reports the nodes that it has
    eventually:
      of: {azure: managedClusters}
      with:
        nodes: {apiVersion: v1, kind: Node, selector: agentpool}
      each: >-
        object.properties.provisioningState == "Succeeded" &&
        object.properties.agentPoolProfiles[0].count == size(nodes)
      within: 2s
keep:
  - name: every subnet stays
    preserved:
      of: {azure: subnets}
      value: object.properties.?addressPrefix
      for: 1s
  - name: the first node is not replaced
    preserved:
      of: {apiVersion: v1, kind: Node, selector: agentpool}
      value: object.metadata.uid
      for: 1s
  - name: the firewall keeps its network interface
    preserved:
      of: {azure: networkInterfaces, name: firewall}
      value: object.properties.ipConfigurations.map(c, c.properties.subnet.id)
      for: 1s
