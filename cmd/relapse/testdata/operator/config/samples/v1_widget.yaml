apiVersion: example.com/v1
kind: Widget
metadata:
  name: widget-sample
spec:
  # Add fields here.
