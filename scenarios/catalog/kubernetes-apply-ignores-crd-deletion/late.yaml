apiVersion: ${{ namespace }}.example.com/v1
kind: Widget
metadata: {name: late}
---
# The error for the Widget ends the step, so this is made only if the Widget was.
# It outlasts the definition, which a watch on Widgets would not.
apiVersion: v1
kind: ConfigMap
metadata: {name: widget-was-created}
