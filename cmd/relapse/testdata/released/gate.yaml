apiVersion: relapse/v1
kind: Gate
allowSimulated: true
require:
  - scenarios: ["every-*"]
    targets: ["loca?"]
    regions: [uksouth, "sweden*"]
    minRuns: 1
    match:
      components: {kube-apiserver: "v1.*"}
      params: {tier: gold}
      meta: {build: "1"}
      digest: ["sha256:*"]
  - scenarios: [every-check]
    regions: [uksouth]
    maxFailureRate: 0.96
    match: {controlled: true}
