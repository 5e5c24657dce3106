teams:
  - name: shop
hosts:
  - {name: db1, aliases: [10.0.0.7]}
services:
  - {name: orders-db, team: shop, criticality: critical, hosts: [db1]}
  - {name: cart, team: shop, depends_on: [orders-db]}
