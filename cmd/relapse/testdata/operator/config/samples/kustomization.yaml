resources: [v1_widget.yaml]
