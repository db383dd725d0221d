image: example.com/shop-agent:1.0.0

sayso:
  sidecar:
    agent: shop
    store: postgres://sayso@db.example.com:5432/sayso?sslmode=verify-full&sslrootcert=/etc/sayso/store/ca.crt
  policy:
    files:
      policy.yaml: |
        version: 1
        tools:
          list_orders: {level: read}
