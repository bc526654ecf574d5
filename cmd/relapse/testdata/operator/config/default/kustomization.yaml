namespace: widgets-system
namePrefix: widgets-
resources: [../crd, ../rbac, ../manager, ../webhook]
