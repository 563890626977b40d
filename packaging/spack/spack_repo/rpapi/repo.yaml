repo:
  namespace: rpapi
  api: v2.0
