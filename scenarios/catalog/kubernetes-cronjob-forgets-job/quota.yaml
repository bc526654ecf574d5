# In a namespace that holds only the CronJob. A pod that has ended is not counted.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: one-at-a-time
spec:
  hard:
    pods: "1"
