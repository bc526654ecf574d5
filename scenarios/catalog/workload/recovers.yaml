# Pods are counted, since a controller's status may still be that from before the fault.
- name: each Deployment and StatefulSet gets all its pods back
  eventually:
    of: {apiVersion: v1, kind: Pod, namespace: "*", selector: "relapse/workload=${{ namespace }}"}
    with:
      deployments: {apiVersion: apps/v1, kind: Deployment, namespace: "*", selector: "relapse/workload=${{ namespace }}"}
      statefulSets: {apiVersion: apps/v1, kind: StatefulSet, namespace: "*", selector: "relapse/workload=${{ namespace }}"}
    mayBeEmpty: true # there may be no Deployment, or no StatefulSet
    within: "${{ within }}"
    all: >-
      size(deployments + statefulSets) > 0 && (deployments + statefulSets).all(w, w.spec.replicas <= size(objects.filter(pod,
        pod.metadata.annotations['relapse/controller'] == w.metadata.annotations['relapse/controller'] &&
        pod.metadata.namespace == w.metadata.namespace && !has(pod.metadata.deletionTimestamp) &&
        pod.status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True'))))
    describe: >-
      (deployments + statefulSets).filter(w, w.status.?readyReplicas.orValue(0) < w.spec.replicas).map(w,
        w.kind + ' ' + w.metadata.name + ' has ' + string(w.status.?readyReplicas.orValue(0)) + ' of ' + string(w.spec.replicas) + ' pods Ready' +
        cel.bind(failures, w.status.?conditions.orValue([]).filter(c, c.type == 'ReplicaFailure').map(c, c.message),
          cel.bind(unplaced, objects.filter(pod, pod.metadata.annotations['relapse/controller'] == w.metadata.annotations['relapse/controller'])
              .map(pod, pod.status.?conditions.orValue([]).filter(c, c.?reason.orValue('') == 'Unschedulable')).flatten(),
            size(failures) > 0 && failures[0].contains('failed calling webhook')
              ? ', because the webhook ' + failures[0].split('"')[1] + ' is down and refuses them (exempt the pods that serve it with a namespaceSelector or an objectSelector, or set failurePolicy: Ignore)'
            : size(failures) > 0 ? ', and cannot create more (' + failures[0] + ')'
            : size(unplaced) > 0 ? ' (loosen its affinity or spread, or add nodes: ' + unplaced[0].message + ')'
            : ' (if they only start slowly, raise --set within)'))).join('; ')
