# yaml-language-server: $schema=../../../schemas/manifest.schema.json
apiVersion: toolgate/v1
kind: Upstream
name: orders
transport: rest
url: ${ORDERS_URL}
auth:
  type: token-exchange
  url: ${TOKEN_URL}
  clientId: toolgate
  clientSecret: ${secret:ORDERS_CLIENT_SECRET}
  audience: orders
  scope: orders.read
---
apiVersion: toolgate/v1
kind: Tool
name: orders.list
description: List the caller's own orders.
readOnly: true
requires: {capabilities: [orders.read], dataScopes: [order:read]}
target: {upstream: orders, path: /orders}
projection:
  - $.orders[*]['id','status']
  - path: $.orders[*].card
    mask: last4
