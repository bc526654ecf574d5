# The including file gives `advice`, for a workload that had several replicas.
- name: each Deployment and StatefulSet keeps a Ready pod
  always:
    of: {apiVersion: v1, kind: Pod, namespace: "*", selector: "relapse/workload=${{ namespace }}"}
    with:
      deployments: {apiVersion: apps/v1, kind: Deployment, namespace: "*", selector: "relapse/workload=${{ namespace }}"}
      statefulSets: {apiVersion: apps/v1, kind: StatefulSet, namespace: "*", selector: "relapse/workload=${{ namespace }}"}
    mayBeEmpty: true # there may be no Deployment, or no StatefulSet
    all: >-
      size(deployments + statefulSets) > 0 && (deployments + statefulSets).all(w, w.spec.replicas == 0 || objects.exists(pod,
        pod.metadata.annotations['relapse/controller'] == w.metadata.annotations['relapse/controller'] &&
        pod.metadata.namespace == w.metadata.namespace && !has(pod.metadata.deletionTimestamp) &&
        pod.status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')))
    describe: >-
      (deployments + statefulSets).filter(w, w.spec.replicas > 0 && !objects.exists(pod,
        pod.metadata.annotations['relapse/controller'] == w.metadata.annotations['relapse/controller'] &&
        pod.metadata.namespace == w.metadata.namespace && !has(pod.metadata.deletionTimestamp) &&
        pod.status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True'))
      ).map(w, w.kind + ' ' + w.metadata.name + (w.spec.replicas == 1
        ? ' lost its only pod (run 2 or more replicas, and ${{ advice }})'
        : ' lost all ' + string(w.spec.replicas) + ' pods at once (${{ advice }})')).join('; ')
